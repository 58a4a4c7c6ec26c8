import { type SQL, sql } from "drizzle-orm";
import type { SpanSums } from "../../platform/store/span-sums.js";
import { CLOSED_ITEMS } from "../queue/closed-items.js";
import { items } from "../queue/tables.js";
import { itemTallies } from "./tables.js";

export const OUTCOMES = ["finished", "failed"] as const;
export type Outcome = (typeof OUTCOMES)[number];

const STATES = { finished: sql`state = 'done'`, failed: sql`state in ('failed', 'denied')` };
export const ITEMS_A_TALLY = 250;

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

export function tallySums(host: string): SpanSums {
  return {
    name: "item tallies",
    rows: CLOSED_ITEMS,
    table: itemTallies,
    batchSizes: [20 * ITEMS_A_TALLY, ITEMS_A_TALLY],
    async add(tx, firstAt, lastAt) {
      // Items that closed in the same millisecond have the same rank, and so stay in one span.
      const rank = sql`(rank() over (order by closed_at) - 1) / ${sql.raw(String(ITEMS_A_TALLY))}`;
      const rows = await tx.db
        .select({
          firstAt: sql`min(closed_at)`.mapWith(Number),
          lastAt: sql`max(closed_at)`.mapWith(Number),
          ...outcomeCounts(host),
        })
        .from(sql`(select *, ${rank} as span from ${closedBetween(firstAt, lastAt)}) ranked`)
        .groupBy(sql`span`);
      for (const row of rows) tx.insert(itemTallies, row);
    },
  };
}
