import { usage } from "../src/api/verbs/usage.js";
import { DAY_MS, HOUR_MS, hourBefore, midnightBefore } from "../src/features/usage/calendar.js";
import { onDatabaseOf } from "../test/store/support.js";
import { Host } from "../test/support/host.js";
import { type Row, runNode, type Section } from "./measure.js";

import { turnAbout } from "./sizes.js";

const MOST_GROWTH = 2;
const RUNS = 10;
const SMALL = { seats: 3, responses: 3000, items: 100 };
/** Each seat spends in every hour of the month. */
const LARGE = { seats: 500, responses: 1_080_000, items: 100_000 };
const COMMANDS = ["", "--since 30d", "--since 30d --by model", "--by item", "--since 30d --by item"];

/** Writes a month of sums, and the responses of the hours in which the windows begin. */
async function fill(host: Host, { seats, responses, items }: typeof SMALL): Promise<void> {
  const now = Date.now();
  const [midnight, hour] = [midnightBefore(now), hourBefore(now)];
  const keys = { seat: seats, rig: Math.ceil(seats / 25), model: 3, day: 1, item: Math.ceil(items / 720) };
  const figures = "100, 90000, 2000, 500, 40000000, 0";
  await host.stop();
  await onDatabaseOf(host, async (sql) => {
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
    const perHour = Math.ceil(responses / 720);
    await sql.unsafe(`
      insert into rigmesh.usage_responses
      select h || '-' || n, start + n::bigint * ${HOUR_MS - 1} / ${perHour}, start, 0, 'seat-' || n % ${seats}, 'rig-1', '', 'model-1', 'day-1', ${figures}
      from generate_series(1, ${perHour}) n, unnest(array[23, 24, 719, 720]) h, lateral (select ${hour} - h::bigint * ${HOUR_MS} as start) times`);
  });
  await host.start();
  if ((await usage.perform(host.client(), {})).rows.length < seats) throw new Error("the usage was not stored");
}

export const section: Section = async function* (database): AsyncGenerator<Row> {
  const hosts = await Promise.all([Host.start({ database }), Host.start({ database })]);
  try {
    await fill(hosts[0], SMALL);
    await fill(hosts[1], LARGE);
    for (const command of [...COMMANDS.map((flags) => `usage ${flags}`), "digest"]) {
      const args = command.split(" ").filter(Boolean);
      const row = await turnAbout(
        hosts,
        `rig ${args.join(" ")}, with a month of 500 seats`,
        RUNS,
        (host) => () => runNode(host, [host.program, ...args]),
      );
      const versus = { ...row.versus, name: "3 seats" };
      yield { ...row, versus, target: { atMost: MOST_GROWTH * versus.value } };
    }
  } finally {
    await Promise.all(hosts.map((host) => host.destroy()));
  }
};
