import { desc, gt, lt, type SQL, sql } from "drizzle-orm";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { ItemStore } from "../queue/item-store.js";
import { items } from "../queue/tables.js";
import { itemTallies } from "./tables.js";

export const OUTCOMES = ["finished", "failed"] as const;
export type Outcome = (typeof OUTCOMES)[number];

const STATES = { finished: sql`state = 'done'`, failed: sql`state in ('failed', 'denied')` };
export const ITEMS_A_TALLY = 250;
/** On the embedded database, writes wait while these are read. */
const ITEMS_A_COMMIT = 5000;
const TALLY_AFTER_MS = 60_000;

/** Copies of items that live elsewhere are left out, so that a sum over hosts counts each once. */
export function endedAs(outcome: Outcome, host: string): SQL {
  return sql`host = ${host} and ${STATES[outcome]}`;
}

export function outcomeCounts(host: string): Record<Outcome, SQL<number>> {
  const count = (outcome: Outcome): SQL<number> =>
    sql`count(*) filter (where ${endedAs(outcome, host)})`.mapWith(Number);
  return { finished: count("finished"), failed: count("failed") };
}

/** `offset 0` keeps the plan to the index by time, whatever else is asked of the rows. */
export function closedBetween(firstAt: number, lastAt: number): SQL {
  return sql`(select id, host, state, closed_at from ${items}
    where closed_at is not null and closed_at between ${firstAt} and ${lastAt} order by closed_at desc offset 0) closed`;
}

/** Tallies the next items, and resolves to whether there were enough. */
async function tallyNext(tx: Transaction, host: string): Promise<boolean> {
  const [latest] = await tx.db.select().from(itemTallies).orderBy(desc(itemTallies.firstAt)).limit(1);
  if (latest && latest.lastAt > tx.now) {
    // The clock has gone back, so items have been closing inside spans that were tallied.
    await tx.db.delete(itemTallies).where(gt(itemTallies.lastAt, tx.now - 2 * TALLY_AFTER_MS));
    return true;
  }
  const from = (latest?.lastAt ?? 0) + 1;
  for (const size of [ITEMS_A_COMMIT, ITEMS_A_TALLY]) {
    const [edge] = await tx.db
      .select({ at: items.closedAt })
      .from(items)
      .where(sql`closed_at is not null and closed_at >= ${from} and closed_at < ${tx.now}`)
      .orderBy(items.closedAt)
      .offset(size - 1)
      .limit(1);
    if (!edge?.at) continue;
    // Items that closed in the same millisecond have the same rank, and so stay in one span.
    const rank = sql`(rank() over (order by closed_at) - 1) / ${sql.raw(String(ITEMS_A_TALLY))}`;
    const rows = await tx.db
      .select({
        firstAt: sql`min(closed_at)`.mapWith(Number),
        lastAt: sql`max(closed_at)`.mapWith(Number),
        ...outcomeCounts(host),
      })
      .from(sql`(select *, ${rank} as span from ${closedBetween(from, edge.at)}) ranked`)
      .groupBy(sql`span`);
    for (const row of rows) tx.insert(itemTallies, row);
    return true;
  }
  const oldest = sql`(select min(closed_at) from ${items} where closed_at is not null)`;
  if (latest) await tx.db.delete(itemTallies).where(sql`${lt(itemTallies.firstAt, oldest)} and last_at < ${oldest}`);
  return false;
}

/** Counts closed items in the background, so that a digest reads few of them and closing one costs no more. Returns its stop. */
export function keepTallies(store: Store, itemStore: ItemStore, log: Log): () => Promise<void> {
  const loop: Loop = new Loop("item tallies", log, async () => {
    if (await store.write((tx) => tallyNext(tx, itemStore.self))) loop.wake();
  });
  itemStore.onChange.push(() => loop.wakeIn(TALLY_AFTER_MS));
  loop.wake();
  return () => loop.stop();
}
