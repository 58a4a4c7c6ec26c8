import { DAY_MS, HOUR_MS, hourBefore, midnightBefore } from "../src/features/usage/calendar.js";
import type { Sql } from "../src/platform/store/database.js";

/** Each seat spends in every hour of the month. */
export interface Spending {
  seats: number;
  responses: number;
  items: number;
}

/** Writes a month of sums, and the responses of the hours in which the windows begin. */
export async function addMonthOfUsage(sql: Sql, { seats, responses, items }: Spending): Promise<void> {
  const now = Date.now();
  const [midnight, hour] = [midnightBefore(now), hourBefore(now)];
  const keys = { seat: seats, rig: Math.ceil(seats / 25), model: 3, day: 1, item: Math.ceil(items / 720) };
  const figures = "100, 90000, 2000, 500, 40000000, 0";
  for (const [dimension, count] of Object.entries(keys)) {
    const key = `'${dimension}-' || n ${dimension === "item" ? "|| '-' || h" : ""}`;
    const day = `${midnight} + floor((start - ${midnight}) / ${DAY_MS}.0)::bigint * ${DAY_MS}`;
    await sql.unsafe(`
        with hours as (
          select ${key} as key, ${day} as day, start from generate_series(1, ${count}) n, generate_series(0, 720) h,
            lateral (select ${hour} - h::bigint * ${HOUR_MS} as start) times)
        insert into rigmesh.usage_totals
        select concat_ws(' ', '${dimension}', key, parent, start), '${dimension}', key, parent, start, ${figures}
        from (select key, day as parent, start from hours union all select distinct key, 0, day from hours) buckets`);
  }
  await sql.unsafe(`
      insert into rigmesh.usage_items select key, start, start, ${figures}
      from rigmesh.usage_totals where dimension = 'item' and parent = 0`);
  const perHour = Math.ceil(responses / 720);
  await sql.unsafe(`
      insert into rigmesh.usage_responses
      select h || '-' || n, start + n::bigint * ${HOUR_MS - 1} / ${perHour}, start, 0, 'seat-' || n % ${seats}, 'rig-1', '', 'model-1', 'day-1', ${figures}
      from generate_series(1, ${perHour}) n, unnest(array[23, 24, 719, 720]) h, lateral (select ${hour} - h::bigint * ${HOUR_MS} as start) times`);
}
