import { and, eq, gte, inArray, lt, type SQL, sql } from "drizzle-orm";
import { indexBy } from "../../base/collections.js";
import { type Retention, ROWS_A_MOVE } from "../../platform/store/archive.js";
import { anyOf, type Database, prepared } from "../../platform/store/database.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { DAY_MS, HOUR_MS } from "./calendar.js";
import { type Figures, NOTHING } from "./figures.js";
import {
  budgetAnswers,
  type ItemTotalRow,
  type TotalRow,
  usageItems,
  usageResponses,
  usageShares,
  usageTotals,
} from "./tables.js";

export const DIMENSIONS = ["seat", "rig", "item", "model", "day"] as const;
export type Dimension = (typeof DIMENSIONS)[number];

export const MOST_ROWS = 10_000;

/** After this only the sums of whole days are kept. */
const DETAIL_DAYS = 35;
const KEPT_DAYS = 400;
/** More than any day has, where clocks change. */
const LONGEST_DAY_MS = DAY_MS + 2 * HOUR_MS;

/** Up to this, reading every item of the window is faster than passing over those of all other days. */
const SHORT_WINDOW_MS = 2 * DAY_MS;

const COLUMNS = sql`input, cache_read, cache_write, output, nano_usd, unknown`;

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

const itemsByIds = prepared((db) => db.select().from(usageItems).where(anyOf(usageItems.id, "ids")));

export async function loadItemTotals(db: Database, ids: string[]): Promise<Map<string, ItemTotalRow>> {
  return indexBy(ids.length === 0 ? [] : await itemsByIds(db).execute({ ids }), ({ id }) => id);
}

export async function itemTotal(db: Database, item: string): Promise<Figures> {
  return (await loadItemTotals(db, [item])).get(item) ?? NOTHING;
}

/**
 * The whole days since a time, for the items that can be among the dearest `limit`. One that began since then is a single
 * row. An older one matters only if all that it has cost is no less than the cheapest of those.
 */
function dearestItemDays(since: number, limit: number): SQL {
  return sql`(
    with newer as (
      select * from ${usageItems} where first_day >= ${since} order by nano_usd desc, output desc, id desc limit ${limit}
    ), cheapest as (
      (select nano_usd, output, id from newer order by nano_usd desc, output desc, id desc offset ${limit - 1})
      union all select -1, 0, '' order by nano_usd desc limit 1
    )
    select id as key, ${COLUMNS} from newer
    union all
    select days.* from cheapest, lateral (
      select id as item from ${usageItems} older
      where (older.nano_usd, older.output, older.id) >= (cheapest.nano_usd, cheapest.output, cheapest.id)
        and first_day < ${since} and last_day >= ${since} offset 0
    ) older, lateral (
      select key, ${COLUMNS} from ${usageTotals}
      where id >= 'item ' || item || ' 0 ' and id < 'item ' || item || ' 0!' and key = item and start + 0 >= ${since} offset 0
    ) days)`;
}

/**
 * The dearest `limit` keys since a time. It reads whole days, the hours before the first, and the responses before those.
 * Only the sums of seats and rigs say whose they are, so with `rigs` all others come from the responses.
 */
export async function totalsSince(
  { db, now }: Pick<Transaction, "db" | "now">,
  dimension: Dimension,
  since: number,
  limit: number,
  rigs: string[] = [],
): Promise<Array<Figures & { key: string }>> {
  const isOfRigs = (rig: SQL): SQL => (rigs.length === 0 ? sql`true` : sql`${rig} = any(${sql.param(rigs)}::text[])`);
  const isSummed = rigs.length === 0 || dimension === "seat" || dimension === "rig";
  const rigOfKey = dimension === "seat" ? sql`split_part(key, '@', 2)` : sql`key`;
  const totals = sql`
    select key, ${COLUMNS} from ${usageTotals}
    where dimension = ${dimension} and start >= ${since} and ${isSummed ? isOfRigs(rigOfKey) : sql`false`}`;
  const unsummed = isSummed ? sql`at < ${since + HOUR_MS} and hour < ${since}` : sql`true`;
  const isOfManyItems = dimension === "item" && isSummed && now - since > SHORT_WINDOW_MS;
  return db.execute<Pick<TotalRow, keyof Figures | "key">>(sql`
    select key, ${SUMS}
    from (
      ${isOfManyItems ? dearestItemDays(since, limit) : sql`${totals} and parent = 0`}
      union all
      ${totals} and parent > ${Math.max(0, since - LONGEST_DAY_MS)} and parent < ${since}
      union all
      select ${usageResponses[dimension]}, ${COLUMNS} from ${usageResponses}
      where at >= ${since} and ${unsummed} and ${isOfRigs(sql`rig`)}
    ) parts
    group by key order by "nanoUsd" desc, output desc, key ${dimension === "item" ? sql`desc` : sql`asc`} limit ${limit}`);
}

/** The sums outlive the detail, so that is deleted rather than archived. */
export const usageRetention: Retention = async (tx) => {
  const [detail, kept] = [tx.now - DETAIL_DAYS * DAY_MS, tx.now - KEPT_DAYS * DAY_MS];
  const { dimension, parent, start } = usageTotals;
  const expired = [
    [usageResponses, lt(usageResponses.at, detail)],
    [usageTotals, and(inArray(dimension, [...DIMENSIONS]), gte(parent, 1), lt(parent, detail))],
    [usageTotals, and(inArray(dimension, [...DIMENSIONS]), eq(parent, 0), lt(start, kept))],
    [usageItems, lt(usageItems.lastDay, kept)],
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
