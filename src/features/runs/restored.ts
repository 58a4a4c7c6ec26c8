import { and, inArray, isNull } from "drizzle-orm";
import type { ErrorJson } from "../../api/errors.js";
import type { Database } from "../../platform/store/database.js";
import { steps } from "./tables.js";

const RESTORED: ErrorJson = {
  error: "step_interrupted",
  message: "The run comes from a backup, and may have gone further after that was made.",
  hint: "Find out, then resume it or cancel it.",
};

/**
 * Makes the steps that were running in a backup wait for a person. Even an idempotent one waits, as the steps after it
 * may have run since the backup was made.
 */
export async function holdRestoredSteps(db: Database): Promise<void> {
  await db
    .update(steps)
    .set({ status: "waiting", error: RESTORED, dueAt: null })
    .where(and(inArray(steps.status, ["running", "retrying"]), isNull(steps.handle)));
}
