import { sql } from "drizzle-orm";
import { oneOf } from "../../api/errors.js";
import type { UsageHistory, UsageHistoryRequest } from "../../api/gen/rigmesh/v1/usage.js";
import type { Store } from "../../platform/store/store.js";
import { dayOf, hourBefore, midnightBefore } from "./calendar.js";
import { type Figures, toSum } from "./figures.js";
import { type TotalRow, usageTotals } from "./tables.js";
import { SUMS } from "./totals.js";

const MOST_PERIODS = 400;
const MOST_KEYS = 100;

/** The latest hours or days, this one included, from the sums that are kept of each. */
export async function historyOf(
  { db, clock }: Store,
  { byHour, count, by, keys }: UsageHistoryRequest,
): Promise<UsageHistory["periods"]> {
  const dimension = oneOf("way to group usage over time", by, ["rig", "seat", "model"]);
  const startOf = byHour ? hourBefore : midnightBefore;
  let since = startOf(clock.now());
  const starts = [since];
  while (starts.length < Math.min(count, MOST_PERIODS)) {
    since = startOf(since - 1);
    starts.unshift(since);
  }
  const parent = byHour ? sql`parent >= ${midnightBefore(since)}` : sql`parent = 0`;
  const named = sql`case when key = any(${sql.param(keys.slice(0, MOST_KEYS))}::text[]) then key else '' end`;
  const rows = await db.execute<Pick<TotalRow, keyof Figures | "key" | "start">>(sql`
    select start::float8 as start, ${named} as key, ${SUMS} from ${usageTotals}
    where dimension = ${dimension} and ${parent} and start >= ${since} group by 1, 2`);
  const periods = starts.map((startMs): UsageHistory["periods"][number] => ({
    startMs,
    day: dayOf(startMs),
    sums: [],
  }));
  // A sum from before the host's time zone was changed begins within a period, and not with it.
  for (const row of rows) periods.findLast(({ startMs }) => startMs <= row.start)?.sums.push(toSum(row.key, row));
  return periods;
}
