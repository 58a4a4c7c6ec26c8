import { and, eq, gt, lt, type SQL, sql } from "drizzle-orm";
import type { LogEntry } from "../../api/gen/rigmesh/v1/tasks.js";
import { MIB } from "../../api/limits.js";
import type { LogKind } from "../../api/runs.js";
import { archiveRows, type Retention } from "../../platform/store/archive.js";
import type { Database } from "../../platform/store/database.js";
import { firstPage, MOST_ROWS_A_PAGE, type Page, pageOf } from "../../platform/store/paging.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { taskLogs } from "./tables.js";

const KEPT_CHARACTERS = MIB;
/** What a row counts for however short it is, so that the number of rows is bounded too. */
const ROW_CHARACTERS = 100;

export type NewLogEntry = Omit<typeof taskLogs.$inferInsert, "seq" | "at" | "size">;

/** How much more is kept of one log: that of a step's attempt, or of a worker's item. */
export class LogQuota {
  #room = KEPT_CHARACTERS;

  get spent(): boolean {
    return this.#room <= 0;
  }

  /** What to keep of `text`. Check `spent` first. */
  take(text: string): string {
    const room = this.#room;
    this.#room -= Math.max(text.length, ROW_CHARACTERS);
    return this.spent ? `${text.slice(0, room)}\n… (the rest of this log is not kept)` : text;
  }
}

export function logWriter(store: Store): (entry: NewLogEntry) => Promise<unknown> {
  return store.operation(async (tx, entries: NewLogEntry[]) =>
    entries.map((entry) => tx.insert(taskLogs, { ...entry, seq: tx.seq(), at: tx.now, size: entry.text.length })),
  );
}

function logOf(task: string, kind: LogKind): SQL | undefined {
  return and(eq(taskLogs.task, task), eq(taskLogs.kind, kind));
}

/** A page of what was logged on this host for `task`, after the entry `after`. */
export async function readTaskLog(db: Database, kind: LogKind, task: string, after: number): Promise<Page<LogEntry>> {
  const where = firstPage(taskLogs, and(logOf(task, kind), gt(taskLogs.seq, after)), MOST_ROWS_A_PAGE);
  const { rows, next } = pageOf(await db.select().from(taskLogs).where(where).orderBy(taskLogs.seq), MOST_ROWS_A_PAGE);
  return { rows: rows.map(({ at, source, level, text }) => ({ atMs: at, source, level, text })), next };
}

/** Steps' logs go with their run. */
export async function archiveStepLogs(tx: Transaction, run: string): Promise<void> {
  while ((await archiveRows(tx, taskLogs, logOf(run, "step"), taskLogs.seq)) > 0);
}

export const workerLogRetention: Retention = (tx, cutoff) =>
  archiveRows(tx, taskLogs, and(sql`kind = 'worker'`, lt(taskLogs.at, cutoff)), taskLogs.at);
