import { desc, gt, type SQL, sql } from "drizzle-orm";
import type { PgColumn, PgTable } from "drizzle-orm/pg-core";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import type { Database } from "./database.js";
import type { Store } from "./store.js";
import type { Transaction } from "./transaction.js";

const SUM_AFTER_MS = 60_000;

/** Rows that are indexed by when they ended. */
export interface EndedRows {
  /** When those from `firstAt` on first came to `size`, if they did by `lastAt`. */
  reachedAt(db: Database, size: number, firstAt: number, lastAt: number): Promise<number | undefined>;
  /** When the oldest ended. */
  oldestAt: SQL;
}

/** Sums over the rows that ended in spans of time that follow each other, so that a report reads few rows. */
export interface SpanSums {
  name: string;
  rows: EndedRows;
  table: PgTable & { firstAt: PgColumn; lastAt: PgColumn };
  /** How much one commit may sum, most first. On the embedded database, writes wait meanwhile. */
  batchSizes: number[];
  /** Stages the sums of the rows that ended from `firstAt` through `lastAt`. */
  add(tx: Transaction, firstAt: number, lastAt: number): Promise<void>;
}

/** Sums the next rows, and resolves to whether there were enough. */
async function sumNext(tx: Transaction, { rows, table, batchSizes, add }: SpanSums): Promise<boolean> {
  const [latest] = await tx.db
    .select({ lastAt: sql`last_at`.mapWith(Number) })
    .from(table)
    .orderBy(desc(table.firstAt))
    .limit(1);
  if (latest && latest.lastAt > tx.now) {
    // The clock has gone back, so rows have been ending inside spans that were summed.
    await tx.db.delete(table).where(gt(table.lastAt, tx.now - 2 * SUM_AFTER_MS));
    return true;
  }
  const firstAt = (latest?.lastAt ?? 0) + 1;
  for (const size of batchSizes) {
    const lastAt = await rows.reachedAt(tx.db, size, firstAt, tx.now - 1);
    if (lastAt === undefined) continue;
    await add(tx, firstAt, lastAt);
    return true;
  }
  if (latest) await tx.db.delete(table).where(sql`first_at < ${rows.oldestAt} and last_at < ${rows.oldestAt}`);
  return false;
}

/** Writes the sums in the background, so that ending a row costs no more. It adds itself to `onChange`, and returns its stop. */
export function keepSums(
  store: Store,
  log: Log,
  sums: SpanSums,
  onChange: { push(hook: () => void): unknown },
): () => Promise<void> {
  const loop: Loop = new Loop(sums.name, log, async () => {
    if (await store.write((tx) => sumNext(tx, sums))) loop.wake();
  });
  onChange.push(() => loop.wakeIn(SUM_AFTER_MS));
  loop.wake();
  return () => loop.stop();
}
