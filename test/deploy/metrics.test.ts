import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/programs.js";
import { hostsForEachTest, seats } from "./support.js";

const create = hostsForEachTest();
const scrape = async (host) => (await fetch(`${host.url}/metrics`)).text();
const namesIn = (file) => [...new Set(readFileSync(packagePath(file), "utf8").match(/\brig_[a-z_]+/g))].sort();

/** Each series of a scrape, as written, with its value. */
async function readings(host) {
  const lines = [...(await scrape(host)).matchAll(/^(rig_\S+) (\S+)$/gm)];
  return Object.fromEntries(lines.map(([, series, value]) => [series, Number(value)]));
}

function promtool(args, input) {
  const { error, status, stdout, stderr } = spawnSync("promtool", args, { input, encoding: "utf8" });
  if (!error) return expect(status, stdout + stderr).toBe(0);
  if (process.env.REQUIRE_PROMTOOL) throw error;
  console.warn(`promtool is not installed (Debian's \`prometheus\` has it), so \`${args.join(" ")}\` was not run.`);
}

test("the alert rules fire when they should, and only then", () => {
  promtool(["test", "rules", packagePath("test/deploy/alerts.promtool.yml")]);
});

test("the rules, the dashboard and the docs name the metrics that exist", async () => {
  const text = await scrape(await (await create()).start());
  const types = [...text.matchAll(/^# TYPE (\S+) (\S+)$/gm)];
  const series = types.flatMap(([, name, type]) =>
    type === "histogram" ? ["bucket", "sum", "count"].map((part) => `${name}_${part}`) : name,
  );
  for (const file of ["deploy/prometheus/alerts.yml", "deploy/grafana/dashboards/rigmesh.json"]) {
    expect(namesIn(file).length).toBeGreaterThan(4);
    expect(namesIn(file).filter((name) => !series.includes(name))).toEqual([]);
  }
  const documented = namesIn("docs/metrics.md").filter((name) => !name.endsWith("_bucket"));
  expect(documented).toEqual(types.map(([, name]) => name).sort());
  promtool(["check", "metrics"], text);
});

test("readings follow messages, items, seats and links, and carry no user's text", async () => {
  const [a, b] = await Promise.all([create(), create()].map(async (host) => (await host).start()));
  await Promise.all([a.link(b), b.json(["up", join(b.copyFixture("mesh"), "rig-b.yaml")])]);
  await a.json(["send", `dev-main@rig-b@${b.id}`, "hello", "--verify"]);
  await a.refusal(["send", "no-one@nowhere", "hello"]);
  const work = ["queue", "create", "--destination", "dev-main@rig-b", "--host", b.id, "--body", "work"];
  await Promise.all([a.json([...work, "--id", "first", "--tier", "routine"]), a.json(work)]);
  await expect.poll(() => readings(b)).toMatchObject({ 'rig_queue_items{state="pending"}': 2 });
  await b.json(["queue", "claim", "first"], { env: { OPENRIG_SESSION_NAME: "dev-main@rig-b" } });

  await expect.poll(async () => (await readings(a))[`rig_link_round_trip_seconds{peer="${b.id}"}`]).toBeGreaterThan(0);
  expect(await readings(a)).toMatchObject({
    [`rig_link_up{peer="${b.id}"}`]: 1,
    'rig_messages_total{status="delivered"}': 1,
    'rig_message_delivery_seconds_count{route="remote"}': 1,
    'rig_message_delivery_seconds_count{route="local"}': 0,
    'rig_refusals_total{code="unknown_destination_rig"}': 1,
    'rig_queue_transitions_total{state="pending"}': 0,
    rig_message_oldest_age_seconds: 0,
  });
  const there = await readings(b);
  expect(there).toMatchObject({
    'rig_queue_transitions_total{state="pending"}': 2,
    'rig_queue_transitions_total{state="in-progress"}': 1,
    'rig_queue_oldest_age_seconds{state="blocked"}': 0,
    rig_queue_overdue_items: 0,
    'rig_seats{state="running"}': 1,
  });
  for (const series of ['rig_queue_oldest_age_seconds{state="pending"}', "rig_process_cpu_seconds_total"])
    expect(there[series]).toBeGreaterThan(0);
  expect((await scrape(a)) + (await scrape(b))).not.toMatch(/dev-main|rig-b|nowhere/);

  process.kill((await seats(b))[0].pid, "SIGKILL");
  await expect
    .poll(() => readings(b))
    .toMatchObject({ 'rig_seats{state="exited"}': 1, 'rig_seats{state="running"}': 0 });

  await b.stop();
  await a.json(["send", `dev-main@rig-b@${b.id}`, "later"]);
  const away = await readings(a);
  expect(away).toMatchObject({ [`rig_link_up{peer="${b.id}"}`]: 0, [`rig_link_backlog_records{peer="${b.id}"}`]: 1 });
  expect(away.rig_message_oldest_age_seconds).toBeGreaterThan(0);

  // Five hours on, by the node's clock, the claim is past the routine tier's deadline.
  b.env.NODE_OPTIONS = `--require ${b.write("later.cjs", "const { now } = Date; Date.now = () => now() + 5 * 3600e3;")}`;
  await b.start();
  await expect.poll(() => readings(b)).toMatchObject({ rig_queue_overdue_items: 1 });
});
