import { anyOf } from "../../platform/store/database.js";
import type { Reservations } from "../state/state.js";
import { runs } from "./tables.js";

/** The engine numbers a step's versions without reading them, so nobody else may write under a step's name. */
export const stepKeys: Reservations = async (db, taskIds) => {
  const ids = taskIds.filter((id) => /^[\w.:-]+$/.test(id));
  if (ids.length === 0) return new Map();
  const rows = await db
    .select({ id: runs.id, plan: runs.plan })
    .from(runs)
    .where(anyOf(runs.id, "ids"))
    .execute({ ids });
  return new Map(rows.map(({ id, plan }) => [id, plan.steps.map(({ name }) => name)]));
};
