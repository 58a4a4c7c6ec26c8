import { desc, gt, sql } from "drizzle-orm";
import type { PgColumn, PgTable } from "drizzle-orm/pg-core";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import type { Database } from "../../platform/store/database.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { ItemStore } from "./item-store.js";
import { items } from "./tables.js";

const SUM_AFTER_MS = 60_000;

/** Sums over the items that closed in spans of time that follow each other, so that a report reads few items. */
export interface SpanSums {
  name: string;
  table: PgTable & { firstAt: PgColumn; lastAt: PgColumn };
  /** How many items one commit may sum, most first. On the embedded database, writes wait meanwhile. */
  batchSizes: number[];
  /** Stages the rows for the items that closed from `firstAt` through `lastAt`. */
  add(tx: Transaction, firstAt: number, lastAt: number): Promise<void>;
}

/** When the item closed that is number `count` of those from `firstAt` through `lastAt`, if there are that many. */
export async function nthClosedAt(
  db: Database,
  count: number,
  firstAt: number,
  lastAt: number,
): Promise<number | undefined> {
  const [edge] = await db
    .select({ at: items.closedAt })
    .from(items)
    .where(sql`closed_at is not null and closed_at between ${firstAt} and ${lastAt}`)
    .orderBy(items.closedAt)
    .offset(count - 1)
    .limit(1);
  return edge?.at ?? undefined;
}

/** Sums the next items, and resolves to whether there were enough. */
async function sumNext(tx: Transaction, { table, batchSizes, add }: SpanSums): Promise<boolean> {
  const [latest] = await tx.db
    .select({ lastAt: sql`last_at`.mapWith(Number) })
    .from(table)
    .orderBy(desc(table.firstAt))
    .limit(1);
  if (latest && latest.lastAt > tx.now) {
    // The clock has gone back, so items have been closing inside spans that were summed.
    await tx.db.delete(table).where(gt(table.lastAt, tx.now - 2 * SUM_AFTER_MS));
    return true;
  }
  const firstAt = (latest?.lastAt ?? 0) + 1;
  for (const size of batchSizes) {
    const lastAt = await nthClosedAt(tx.db, size, firstAt, tx.now - 1);
    if (lastAt === undefined) continue;
    await add(tx, firstAt, lastAt);
    return true;
  }
  const oldest = sql`(select min(closed_at) from ${items} where closed_at is not null)`;
  if (latest) await tx.db.delete(table).where(sql`first_at < ${oldest} and last_at < ${oldest}`);
  return false;
}

/** Writes the sums in the background, so that closing an item costs no more. Returns its stop. */
export function keepSums(store: Store, itemStore: ItemStore, log: Log, sums: SpanSums): () => Promise<void> {
  const loop: Loop = new Loop(sums.name, log, async () => {
    if (await store.write((tx) => sumNext(tx, sums))) loop.wake();
  });
  itemStore.onChange.push(() => loop.wakeIn(SUM_AFTER_MS));
  loop.wake();
  return () => loop.stop();
}
