import { programPath } from "../src/base/programs.js";
import { runProcess } from "../src/platform/process/run.js";
import { createItem } from "../test/support/calls.js";
import type { Host } from "../test/support/host.js";
import { BODY, inParallel, medianMs, type Row, type Section, upMany, withHosts } from "./measure.js";

const MOST_TIMES_PSQL = 2.5;
const MOST_MEGABYTES = 100;
/** Not `resourceUsage`, whose peak includes that of the process which forked this one. */
const REPORT_PEAK = `process.on("exit", () =>
  console.error(/VmHWM:\\s+(\\d+)/.exec(require("fs").readFileSync("/proc/self/status", "utf8"))[1]))`;

/** Its output is thrown away, so that only the program is timed. Resolves to what it wrote on stderr. */
async function quietly(host: Host, argv: string[]): Promise<string> {
  const command = ["sh", "-c", 'exec "$@" > /dev/null', "sh", ...argv];
  const { code, stderr } = await runProcess(command, { env: host.env, timeoutMs: 60_000 });
  if (code !== 0) throw new Error(`${argv.join(" ")} exited ${code}: ${stderr}`);
  return stderr;
}

async function* compare(host: Host, name: string, args: string[], query: string): AsyncGenerator<Row> {
  const rig = [programPath("rig"), ...args, "--json"];
  const value = await medianMs(7, () => quietly(host, [process.execPath, ...rig]));
  const url = host.env.OPENRIG_DATABASE_URL;
  const psql = ["psql", url, "-XAtc", `select row_to_json(found) from (${query}) found`];
  const versus = url && { name: "psql", value: await medianMs(7, () => quietly(host, psql)) };
  yield { name, value, unit: "ms", ...(versus && { versus, target: { atMost: MOST_TIMES_PSQL * versus.value } }) };

  const peak = await quietly(host, [process.execPath, "-r", host.write("peak.cjs", REPORT_PEAK), ...rig]);
  const megabytes = Number(peak.trim().split("\n").at(-1)) / 1024;
  yield { name: "the command's peak memory", value: megabytes, unit: "MB", target: { atMost: MOST_MEGABYTES } };
}

export const section: Section = (database) =>
  withHosts(1, database, async function* ([host]) {
    await upMany(host, "bench", 1, "terminal");
    const client = host.client({ batch: true });
    await inParallel(100_000, 2000, () => createItem(client, { destination: "dev-s0@bench", body: BODY }));
    yield* compare(
      host,
      "rig queue list of 10,000 items",
      ["queue", "list", "--limit", "10000"],
      "select * from rigmesh.items where state = 'pending' order by seq desc limit 10000",
    );
    yield* compare(
      host,
      "rig events, 100,000 of them",
      ["events", "--after", "0", "--limit", "100000"],
      "select * from rigmesh.events order by seq limit 100000",
    );
  });
