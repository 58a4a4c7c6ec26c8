import { and, eq, lt, sql } from "drizzle-orm";
import { archiveRows, type Retention } from "../../platform/store/archive.js";
import { archiveStepLogs } from "../logs/task-log.js";
import { runs, steps, stepsOf } from "./tables.js";
import { deleteVaultEntries } from "./vault.js";

const RUNS_A_SWEEP = 20;

/** A run moves whole, with its steps and logs. Its outputs follow the retention of state, and its secrets are deleted. */
export const runRetention: Retention = async (tx, cutoff) => {
  const due = await tx.db
    .select({ id: runs.id })
    .from(runs)
    .where(and(sql`finished_at is not null`, lt(runs.finishedAt, cutoff)))
    .orderBy(runs.finishedAt)
    .limit(RUNS_A_SWEEP);
  for (const { id } of due) {
    await archiveStepLogs(tx, id);
    while ((await archiveRows(tx, steps, stepsOf(id), steps.id)) > 0);
    await deleteVaultEntries(tx, id);
    await archiveRows(tx, runs, eq(runs.id, id), runs.id);
  }
  return due.length;
};
