import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { groupBy, mapValues } from "../../src/base/collections.js";
import { check } from "./checker.js";
import { Cluster } from "./cluster.js";
import { drain } from "./drain.js";
import { intactFilesOf, paneOf, SEATS, tablesOf } from "./observe.js";
import { inflictFaults } from "./schedule.js";
import { observeTeam } from "./team.js";
import { Traffic } from "./traffic.js";

const SEED = Number(process.env.SEED ?? 20270102);
const OPERATIONS = Number(process.env.OPERATIONS ?? 1500);
const FAULTS = Number(process.env.FAULTS ?? 10);
const TIMEOUT_MS = 240_000 + FAULTS * 10_000 + OPERATIONS * 20;

const TABLES = ["messages", "items", "transfers", "chat_lines", "merges"];
/** Those that the checker reads. All of them would not fit in memory after a long run. */
const COLUMNS =
  `id seq cursor host destination source_seat source_host sender_seat sender_host status state chain history
  successor claimed_by closure_reason files answer_files fetching entry`.split(/\s+/);

function columnsOf(row) {
  const kept = {};
  for (const column of COLUMNS) if ((row[column] ?? null) !== null) kept[column] = row[column];
  return kept;
}

/** Saves the violations, with all that names the ids in the first of them. */
function saveEvidence(violations, { history, team, tables, panes }) {
  const ids = new Set(violations.slice(0, 200).flatMap((text) => text.match(/[\w.-]+\d[\w.-]*/g) ?? []));
  const named = (rows) => rows.filter(({ id, token }) => ids.has(id) || ids.has(token));
  const told = (texts) => texts.filter((text) => text.split(/[\s,]+/).some((word) => ids.has(word)));
  const path = join(mkdtempSync(join(tmpdir(), "rig-faults-")), "run.json");
  const evidence = {
    violations,
    history: named(history.concat(team.history)),
    moves: team.history.filter(({ op }) => op === "move"),
    tables: mapValues(tables, (all) => mapValues(all, named)),
    panes: mapValues({ ...panes, mover: team.moverGot }, told),
  };
  writeFileSync(path, JSON.stringify(evidence));
  return path;
}

const cluster = new Cluster();
afterAll(() => cluster.destroy());

function tally(entries, keyOf) {
  return Object.fromEntries([...groupBy(entries, keyOf)].map(([key, alike]) => [key, alike.length]).sort());
}

/** Waits until no host has anything left to do, and resolves to what the checker needs. */
async function atRest(hosts, traffic, deadline = performance.now() + 60_000) {
  await drain(hosts);
  const tables = await Promise.all(hosts.map(async (host) => [host.id, await tablesOf(host, TABLES, columnsOf)]));
  // An item's transfer is in no outbox.
  if (tables.some(([, { transfers }]) => transfers.length > 0) && performance.now() < deadline)
    return atRest(hosts, traffic, deadline);
  const files = Object.fromEntries(hosts.map((host) => [host.id, intactFilesOf(host)]));
  const panes = hosts.flatMap((host) => SEATS.map((seat) => [`${seat}@${host.id}`, paneOf(host, seat)]));
  const { history, teamHistory } = traffic;
  const team = { history: teamHistory, ...observeTeam(hosts) };
  return { history, team, files, tables: Object.fromEntries(tables), panes: Object.fromEntries(panes) };
}

test("the guarantees hold under faults", { timeout: TIMEOUT_MS }, async () => {
  await cluster.start();
  const startedAt = Date.now();
  const traffic = new Traffic(cluster, SEED);
  const faults = await inflictFaults(cluster, SEED, FAULTS, () => traffic.answered / OPERATIONS).catch(
    async (error) => {
      void traffic.stop(true);
      throw error;
    },
  );
  await traffic.stop();

  const history = traffic.history.concat(traffic.teamHistory);
  const stoppedAt = Date.now();
  let run = await atRest(cluster.hosts, traffic);
  let violations = check(run);
  // A stub writes its log a moment after the paste.
  if (violations.length > 0) {
    run = undefined;
    run = await atRest(cluster.hosts, traffic);
    violations = check(run);
  }
  const { team } = run;
  const teamWorked = team.history.filter(({ op, outcome, id }) => outcome === "ok" && (op !== "next" || id));
  const summary = {
    seed: SEED,
    seconds: Math.round((Date.now() - startedAt) / 1000),
    secondsToCheck: Math.round((Date.now() - stoppedAt) / 1000),
    heapMb: Math.round(process.memoryUsage().heapUsed / 2 ** 20),
    outcomes: tally(history, ({ outcome }) => outcome),
    operations: tally(history, ({ op }) => op),
    acrossHosts: tally(teamWorked, ({ op }) => op),
    refusalsAcrossHosts: tally(
      team.history.filter(({ outcome }) => outcome === "refused"),
      ({ op, error }) => `${op} ${error}`,
    ),
    landings: team.landings.length,
    faults,
    submissions: Object.values(run.panes).flat().length,
    returnedHandoffs: Object.entries(run.tables)
      .flatMap(([host, { items }]) => items.filter((item) => item.host === host))
      .filter((item) => item.history.includes('"return"')).length,
    attachments: history.filter(({ file, outcome }) => file && outcome === "ok").length,
    violations: violations.length,
  };
  if (violations.length > 0) summary.evidence = saveEvidence(violations, run);
  console.log(summary);
  expect(violations.slice(0, 20)).toEqual([]);
  expect(summary.attachments).toBeGreaterThan(0);
  // A run in which everything was refused would break no guarantee.
  const worked = new Set(history.flatMap(({ op, outcome }) => (outcome === "ok" ? op : [])));
  expect([...worked]).toEqual(expect.arrayContaining(["send", "broadcast", "create", "claim", "done", "handoff"]));
  expect(Object.keys(summary.acrossHosts)).toEqual(expect.arrayContaining(["create", "next", "done", "post", "merge"]));
});
