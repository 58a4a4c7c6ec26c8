import { usage } from "../src/api/verbs/usage.js";
import { onDatabaseOf } from "../test/store/support.js";
import { Host } from "../test/support/host.js";
import { type Row, runNode, type Section } from "./measure.js";
import { addMonthOfUsage, type Spending } from "./month-of-usage.js";
import { turnAbout } from "./sizes.js";

const MOST_GROWTH = 2;
const RUNS = 10;
const SMALL = { seats: 3, responses: 3000, items: 100 };
const LARGE = { seats: 500, responses: 1_080_000, items: 100_000 };
const COMMANDS = ["", "--since 30d", "--since 30d --by model", "--by item", "--since 30d --by item"];

async function fill(host: Host, spending: Spending): Promise<void> {
  await host.stop();
  await onDatabaseOf(host, (sql) => addMonthOfUsage(sql, spending));
  await host.start();
  const { rows } = await usage.perform(host.client(), {});
  if (rows.length < spending.seats) throw new Error("the usage was not stored");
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
