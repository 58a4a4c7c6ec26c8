import { and, inArray, isNull } from "drizzle-orm";
import type { ErrorJson } from "../../api/errors.js";
import type { Database } from "../../platform/store/database.js";
import { steps } from "./tables.js";

const RESTORED: ErrorJson = {
  error: "step_interrupted",
  message: "The run comes from a backup, and may have gone further after that was made.",
  hint: "Find out, then resume it or cancel it.",
};

/** Leaves the steps that were under way in a backup to a person: even a safe one may lead to one that has since run. */
export async function holdRestoredSteps(db: Database): Promise<void> {
  await db
    .update(steps)
    .set({ status: "waiting", error: RESTORED, dueAt: null })
    .where(and(inArray(steps.status, ["running", "retrying"]), isNull(steps.handle)));
}
