import { and, asc, eq, gt, lt } from "drizzle-orm";
import { MIB } from "../../api/limits.js";
import { BoundedCache } from "../../base/bounded-cache.js";
import { archiveRows, type Retention } from "../../platform/store/archive.js";
import type { Database } from "../../platform/store/database.js";
import { firstPage, type PageSource, pageOf } from "../../platform/store/paging.js";
import type { Store } from "../../platform/store/store.js";
import { type WorkerLogRow, workerLogs } from "./tables.js";

const KEPT_CHARACTERS = MIB;
/** What a row counts for however short it is, so that the number of rows is bounded too. */
const ROW_CHARACTERS = 100;
const ITEMS_REMEMBERED = 10_000;

export type WorkerLogEntry = Pick<WorkerLogRow, "task" | "item" | "seat" | "text">;

export const workerLogRetention: Retention = (tx, cutoff) =>
  archiveRows(tx, workerLogs, lt(workerLogs.at, cutoff), workerLogs.at);

/** Stores log lines, up to a fixed amount for each item. */
export function storingWorkerLogs(store: Store): (entry: WorkerLogEntry) => Promise<unknown> {
  const rooms = new BoundedCache<string, number>(ITEMS_REMEMBERED);
  const insert = store.operation(async (tx, entries: WorkerLogEntry[]) =>
    entries.map((entry) => tx.insert(workerLogs, { ...entry, seq: tx.seq(), at: tx.now, size: entry.text.length })),
  );
  return async ({ text, ...about }) => {
    const room = rooms.get(about.item) ?? KEPT_CHARACTERS;
    if (room <= 0) return;
    const left = rooms.set(about.item, room - Math.max(text.length, ROW_CHARACTERS));
    await insert({ ...about, text: left > 0 ? text : `${text.slice(0, room)}\n… (the rest of this log is not kept)` });
  };
}

/** What the workers of this host logged for a task, oldest first. */
export function workerLogsOf(db: Database, task: string): PageSource<WorkerLogRow> {
  return async (after, limit) => {
    const where = and(eq(workerLogs.task, task), gt(workerLogs.seq, after ?? 0));
    const rows = db
      .select()
      .from(workerLogs)
      .where(firstPage(workerLogs, where, limit));
    return pageOf(await rows.orderBy(asc(workerLogs.seq)), limit);
  };
}
