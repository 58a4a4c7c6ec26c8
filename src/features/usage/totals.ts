import { and, eq, gte, inArray, lt, type SQL, sql } from "drizzle-orm";
import { indexBy } from "../../base/collections.js";
import { type Retention, ROWS_A_MOVE } from "../../platform/store/archive.js";
import { anyOf, type Database, prepared } from "../../platform/store/database.js";
import { DAY_MS, HOUR_MS } from "./calendar.js";
import { add, type Figures, NOTHING } from "./figures.js";
import { budgetAnswers, type TotalRow, usageResponses, usageShares, usageTotals } from "./tables.js";

export const DIMENSIONS = ["seat", "rig", "item", "model", "day"] as const;
export type Dimension = (typeof DIMENSIONS)[number];

export const MOST_ROWS = 10_000;

/** After this only the sums of whole days are kept. */
const DETAIL_DAYS = 35;
const KEPT_DAYS = 400;
/** More than any day has, where clocks change. */
const LONGEST_DAY_MS = DAY_MS + 2 * HOUR_MS;

/** Selects the `Figures` of a group. */
export const SUMS = sql`sum(input) as input, sum(cache_read) as "cacheRead", sum(cache_write) as "cacheWrite",
  sum(output) as output, sum(nano_usd) as "nanoUsd", bit_or(unknown) as unknown`;

export function totalId(dimension: Dimension, key: string, parent: number, start: number): string {
  return `${dimension} ${key} ${parent} ${start}`;
}

const byIds = prepared((db) => db.select().from(usageTotals).where(anyOf(usageTotals.id, "ids")));

export async function loadTotals(db: Database, ids: string[]): Promise<Map<string, TotalRow>> {
  return indexBy(ids.length === 0 ? [] : await byIds(db).execute({ ids }), ({ id }) => id);
}

/** The day that began at `midnight`, for each of these seats or rigs. */
export async function dayTotals(
  db: Database,
  dimension: "seat" | "rig",
  keys: string[],
  midnight: number,
): Promise<Map<string, Figures>> {
  const ids = keys.map((key) => totalId(dimension, key, 0, midnight));
  return indexBy((await loadTotals(db, ids)).values(), ({ key }) => key);
}

/** All that an item has cost. The ids of its days begin alike, so they are one range of the primary key. */
export async function itemTotal(db: Database, item: string): Promise<Figures> {
  const days = and(gte(usageTotals.id, `item ${item} 0 `), lt(usageTotals.id, `item ${item} 0!`));
  return (await db.select().from(usageTotals).where(days)).reduce<Figures>(add, NOTHING);
}

/**
 * The dearest `limit` keys since a time. It reads whole days, the hours before the first, and the responses before those.
 * Only the sums of seats and rigs say whose they are, so with `rigs` all others come from the responses.
 */
export async function totalsSince(
  db: Database,
  dimension: Dimension,
  since: number,
  limit: number,
  rigs: string[] = [],
): Promise<Array<Figures & { key: string }>> {
  const columns = sql`input, cache_read, cache_write, output, nano_usd, unknown`;
  const isOfRigs = (rig: SQL): SQL => (rigs.length === 0 ? sql`true` : sql`${rig} = any(${sql.param(rigs)}::text[])`);
  const isSummed = rigs.length === 0 || dimension === "seat" || dimension === "rig";
  const rigOfKey = dimension === "seat" ? sql`split_part(key, '@', 2)` : sql`key`;
  const totals = sql`
    select key, ${columns} from ${usageTotals}
    where dimension = ${dimension} and start >= ${since} and ${isSummed ? isOfRigs(rigOfKey) : sql`false`}`;
  const unsummed = isSummed ? sql`at < ${since + HOUR_MS} and hour < ${since}` : sql`true`;
  return db.execute<Pick<TotalRow, keyof Figures | "key">>(sql`
    select key, ${SUMS}
    from (
      ${totals} and parent = 0
      union all
      ${totals} and parent > ${Math.max(0, since - LONGEST_DAY_MS)} and parent < ${since}
      union all
      select ${usageResponses[dimension]}, ${columns} from ${usageResponses}
      where at >= ${since} and ${unsummed} and ${isOfRigs(sql`rig`)}
    ) parts
    group by key order by "nanoUsd" desc, output desc, key limit ${limit}`);
}

/** The sums outlive the detail, so that is deleted rather than archived. */
export const usageRetention: Retention = async (tx) => {
  const [detail, kept] = [tx.now - DETAIL_DAYS * DAY_MS, tx.now - KEPT_DAYS * DAY_MS];
  const { dimension, parent, start } = usageTotals;
  const expired = [
    [usageResponses, lt(usageResponses.at, detail)],
    [usageTotals, and(inArray(dimension, [...DIMENSIONS]), gte(parent, 1), lt(parent, detail))],
    [usageTotals, and(inArray(dimension, [...DIMENSIONS]), eq(parent, 0), lt(start, kept))],
    [usageShares, lt(usageShares.updatedAt, detail)],
    [budgetAnswers, lt(budgetAnswers.quietUntil, kept)],
  ] as const;
  let deleted = 0;
  for (const [table, where] of expired) {
    const page = sql`select id from ${table} where ${where} limit ${ROWS_A_MOVE}`;
    deleted += (await tx.db.execute(sql`delete from ${table} where id = any(array(${page}))`)).count;
  }
  return deleted;
};
