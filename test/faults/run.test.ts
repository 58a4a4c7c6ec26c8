import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { groupBy } from "../../src/base/collections.js";
import { check } from "./checker.js";
import { Cluster } from "./cluster.js";
import { intactFilesOf, isDrained, paneOf, SEATS, tablesOf } from "./observe.js";
import { inflictFaults } from "./schedule.js";
import { Traffic } from "./traffic.js";

const SEED = Number(process.env.SEED ?? 20270102);
const OPERATIONS = Number(process.env.OPERATIONS ?? 1500);
const FAULTS = Number(process.env.FAULTS ?? 9);
const TIMEOUT_MS = 240_000 + FAULTS * 10_000 + OPERATIONS * 20;

const TABLES = ["messages", "items", "transfers"];

const cluster = new Cluster();
afterAll(() => cluster.destroy());

function tally(entries, keyOf) {
  return Object.fromEntries([...groupBy(entries, keyOf)].map(([key, alike]) => [key, alike.length]).sort());
}

/** Waits until no host has anything left to do, and resolves to what the checker needs. */
async function atRest(hosts, history, deadline = performance.now() + 60_000) {
  const clients = hosts.map((host) => host.client());
  const drained = async () => (await Promise.all(clients.map(isDrained))).every(Boolean);
  // Twice, because a host may be given work just after it was asked.
  await expect.poll(async () => (await drained()) && drained(), { timeout: 180_000, interval: 250 }).toBe(true);
  const tables = await Promise.all(hosts.map(async (host) => [host.id, await tablesOf(host, TABLES)]));
  // An item's transfer is in no outbox.
  if (tables.some(([, { transfers }]) => transfers.length > 0) && performance.now() < deadline)
    return atRest(hosts, history, deadline);
  const files = Object.fromEntries(hosts.map((host) => [host.id, intactFilesOf(host)]));
  const panes = hosts.flatMap((host) => SEATS.map((seat) => [`${seat}@${host.id}`, paneOf(host, seat)]));
  return { history, files, tables: Object.fromEntries(tables), panes: Object.fromEntries(panes) };
}

test("work is kept, once, ordered, owned and signed under faults", { timeout: TIMEOUT_MS }, async () => {
  await cluster.start();
  const startedAt = Date.now();
  const traffic = new Traffic(cluster.hosts, SEED);
  const enough = (faults) => faults >= FAULTS && traffic.answered >= OPERATIONS;
  const faults = await inflictFaults(cluster, SEED, enough).catch(async (error) => {
    void traffic.stop(true);
    throw error;
  });
  await traffic.stop();

  const { history } = traffic;
  let run = await atRest(cluster.hosts, history);
  // A stub writes its log a moment after the paste.
  if (check(run).length > 0) run = await atRest(cluster.hosts, history);
  const violations = check(run);
  const summary = {
    seed: SEED,
    seconds: Math.round((Date.now() - startedAt) / 1000),
    outcomes: tally(history, ({ outcome }) => outcome),
    operations: tally(history, ({ op }) => op),
    faults,
    submissions: Object.values(run.panes).flat().length,
    returnedHandoffs: Object.entries(run.tables)
      .flatMap(([host, { items }]) => items.filter((item) => item.host === host))
      .filter((item) => item.history.includes('"return"')).length,
    attachments: history.filter(({ file, outcome }) => file && outcome === "ok").length,
    violations: violations.length,
  };
  if (violations.length > 0) {
    summary.evidence = join(mkdtempSync(join(tmpdir(), "rig-faults-")), "run.json");
    writeFileSync(summary.evidence, JSON.stringify({ violations, ...run }));
  }
  console.log(summary);
  expect(violations.slice(0, 20)).toEqual([]);
  expect(summary.attachments).toBeGreaterThan(0);
  // A run in which everything was refused would break no guarantee.
  const worked = new Set(history.flatMap(({ op, outcome }) => (outcome === "ok" ? op : [])));
  expect([...worked]).toEqual(expect.arrayContaining(["send", "broadcast", "create", "claim", "done", "handoff"]));
});
