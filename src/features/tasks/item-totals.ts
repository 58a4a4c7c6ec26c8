import { sql } from "drizzle-orm";
import type { Database } from "../../platform/store/database.js";
import type { SpanSums } from "../../platform/store/span-sums.js";
import { CLOSED_ITEMS } from "../queue/closed-items.js";
import { items } from "../queue/tables.js";
import { TOTALS, type Totals } from "./figures.js";
import { type KeyedTotals, pack, totalsSince } from "./spans.js";
import { itemTimings } from "./tables.js";

const ITEMS_A_SPAN = 10_000;

/** Copies of items that live elsewhere are left out, so that a sum over hosts counts each once. */
function readItems(db: Database, host: string, firstAt: number, lastAt: number): Promise<KeyedTotals[]> {
  const ended = sql`(select destination, state = 'failed' as failed, attempt as attempts, closed_at - claimed_at as ms
    from (select destination, host, state, attempt, claimed_at, closed_at from ${items}
      where closed_at is not null and closed_at between ${firstAt} and ${lastAt} offset 0) closed
    where host = ${host} and state in ('done', 'handed-off', 'failed')) ended`;
  return db
    .select({ key: sql<string>`destination`, ...TOTALS })
    .from(ended)
    .groupBy(sql`destination`);
}

export function itemSums(host: string): SpanSums {
  return {
    name: "item timings",
    rows: CLOSED_ITEMS,
    table: itemTimings,
    batchSizes: [ITEMS_A_SPAN],
    async add(tx, firstAt, lastAt) {
      tx.insert(itemTimings, { firstAt, lastAt, ...pack(await readItems(tx.db, host, firstAt, lastAt)) });
    },
  };
}

/** The items that ended from `since` on, by destination. */
export function itemTotals(db: Database, host: string, since: number): Promise<Map<string, Totals>> {
  const read = (firstAt: number, lastAt: number): Promise<KeyedTotals[]> => readItems(db, host, firstAt, lastAt);
  return totalsSince(db, { rows: CLOSED_ITEMS, table: itemTimings, read }, since);
}
