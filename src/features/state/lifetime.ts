import { lt, lte, min, type SQL, sql } from "drizzle-orm";
import { archiveRows, type Retention } from "../../platform/store/archive.js";
import type { Database } from "../../platform/store/database.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { listed, taskPrefix, under } from "./ids.js";
import { stateRecords, stateTasks } from "./tables.js";

const TASKS_A_SWEEP = 20;

async function setTime(
  tx: Transaction,
  column: "expires_at" | "finished_at",
  taskIds: string[],
  time: number | null,
): Promise<void> {
  const field = sql.raw(column);
  await tx.db.execute(sql`
    insert into ${stateTasks} (prefix, ${field}) select ${listed([...new Set(taskIds)].map(taskPrefix))}, ${time}::bigint
    on conflict (prefix) do update set ${field} = excluded.${field}`);
}

/** Starts the retention period, after which these tasks' records are archived. One statement, and safe to repeat. */
export function finishTasks(tx: Transaction, taskIds: string[]): Promise<void> {
  return setTime(tx, "finished_at", taskIds, tx.now);
}

/** Undoes `finishTasks`, for work that is taken up again. */
export function reopenTasks(tx: Transaction, taskIds: string[]): Promise<void> {
  return setTime(tx, "finished_at", taskIds, null);
}

export function expireTaskAt(tx: Transaction, taskId: string, time: number): Promise<void> {
  return setTime(tx, "expires_at", [taskId], time);
}

function tasksWhere(db: Database, where: SQL) {
  return db.select({ prefix: stateTasks.prefix }).from(stateTasks).where(where);
}

export function expiredAmong(db: Database, taskIds: string[], now: number): Promise<Array<{ prefix: string }>> {
  const named = sql`${stateTasks.prefix} = any(array(select ${listed(taskIds.map(taskPrefix))}))`;
  return tasksWhere(db, sql`${named} and ${lte(stateTasks.expiresAt, now)}`);
}

/** A task moves whole, so no reader sees half of it. */
export async function archiveTasks(tx: Transaction, tasks: Array<{ prefix: string }>): Promise<void> {
  for (const { prefix } of tasks) {
    while ((await archiveRows(tx, stateRecords, under(stateRecords.id, prefix), stateRecords.id)) > 0);
    tx.delete(stateTasks, prefix);
  }
}

async function archiveSome(tx: Transaction, due: SQL): Promise<number> {
  const tasks = await tasksWhere(tx.db, due).limit(TASKS_A_SWEEP);
  await archiveTasks(tx, tasks);
  return tasks.length;
}

export const stateRetention: Retention = (tx, cutoff) => archiveSome(tx, lt(stateTasks.finishedAt, cutoff));

/** Archives some of the tasks that have expired, and resolves to when the next one does, which may be past. */
export async function archiveExpired(tx: Transaction): Promise<number | null | undefined> {
  await archiveSome(tx, lte(stateTasks.expiresAt, tx.now));
  const [next] = await tx.db
    .select({ at: min(stateTasks.expiresAt) })
    .from(stateTasks)
    .where(sql`expires_at is not null`);
  return next?.at;
}
