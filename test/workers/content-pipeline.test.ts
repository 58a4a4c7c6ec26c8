import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { SeatRpc } from "../../src/api/services.js";
import { allProcesses } from "../../src/platform/process/processes.js";
import { itemTransitions } from "../support/calls.js";
import { Host } from "../support/host.js";
import { library } from "./support.js";

const [ROUTINE, URGENT] = [900, 100];
const PATIENCE = { timeout: 240_000, interval: 100 };
let a;
let b;
let rigs;
let file;

/** The first member of each rig is the one that is made to hang, so it gets less patience. */
async function up(host, name) {
  const path = join(host.copyFixture("content"), `${name}.yaml`);
  writeFileSync(path, readFileSync(path, "utf8").replace("heartbeat_sec: 30", "heartbeat_sec: 3"));
  await host.json(["up", path]);
}

async function seat(host, name) {
  const client = host.client();
  const { seats } = await client.call(SeatRpc.listSeats, {});
  await client.close();
  return seats.find((row) => row.canonicalSessionName === name);
}

/** Stops the program of a seat dead, so that it hangs on the item that it has or gets next. */
async function freeze(host, name) {
  const { pid: shell } = await seat(host, name);
  const marks = [`OPENRIG_HOME=${host.home}`, `OPENRIG_SESSION_NAME=${name}`];
  const find = async () =>
    (await allProcesses({ environments: true })).find(
      ({ pid, text }) => pid !== shell && marks.every((mark) => text().includes(mark)),
    )?.pid;
  await expect.poll(find).toBeDefined();
  const program = await find();
  process.kill(program, "SIGSTOP");
  return program;
}

async function killOnceBusy(host, name, program) {
  await expect.poll(async () => (await seat(host, name)).agentActivity.state).toBe("running");
  process.kill(program, "SIGKILL");
}

function start(from, count, priority) {
  const page = (n) => `data:text/html,<title>Page ${n}</title><p>Fact ${n}. More.</p>`;
  const starting = Array.from({ length: count }, (_, n) =>
    rigs[0].runs.start({ file, priority, input: { source: page(from + n), studio: b.id } }),
  );
  return Promise.all(starting);
}

async function crash(host) {
  await host.kill();
  await host.start();
}

beforeAll(async () => {
  [a, b] = await Promise.all([Host.start(), Host.start()]);
  await Promise.all([a.link(b), up(a, "intake"), up(b, "studio")]);
  rigs = [library(a), library(b)];
  file = join(a.copyFixture("content"), "pipeline.yaml");
});
afterAll(async () => {
  await Promise.all((rigs ?? []).map((rig) => rig.close()));
  await Promise.all([a?.destroy(), b?.destroy()]);
});

test("1,000 tasks come through whole while workers hang, workers die and both nodes are killed", {
  timeout: 600_000,
}, async () => {
  const example = await a.json([
    "run",
    file,
    "--input",
    JSON.stringify({ source: "articles/tides.html", studio: b.id }),
  ]);
  expect(example.outputs).toEqual({
    approved: true,
    teaser: expect.stringMatching(/^Why there are two tides a day: The Moon/),
  });
  const waitingAt = async (name) => (await seat(b, name)).pendingWorkCount;

  // With the studio down, all routine work gets there ahead of the urgent.
  await b.json(["down", "studio"]);
  await freeze(a, "content-fetch@intake");
  const routine = await start(0, ROUTINE, "routine");
  await expect.poll(() => waitingAt("content-generate-1@studio"), PATIENCE).toBeGreaterThan(0);
  await crash(a);
  await expect.poll(() => waitingAt("content-generate-1@studio"), PATIENCE).toBe(ROUTINE);
  const extractor = await freeze(a, "content-extract@intake");
  const urgent = await start(ROUTINE, URGENT, "urgent");
  await killOnceBusy(a, "content-extract@intake", extractor);
  await expect.poll(() => waitingAt("content-generate-1@studio"), PATIENCE).toBe(ROUTINE + URGENT);

  await up(b, "studio");
  await freeze(b, "content-generate-1@studio");
  const reviewer = await freeze(b, "content-review@studio");
  await crash(b);
  await killOnceBusy(b, "content-review@studio", reviewer);
  await expect.poll(() => waitingAt("content-generate-1@studio"), PATIENCE).toBeLessThan(ROUTINE / 2);
  await Promise.all([crash(a), crash(b)]);
  await expect.poll(async () => (await rigs[0].runs.list({ status: "running", limit: 1 })).length, PATIENCE).toBe(0);

  const tasks = [...routine, ...urgent];
  const records = await Promise.all(tasks.map(({ id }) => rigs[0].state.all(id)));
  for (const [n, own] of records.entries()) {
    expect(own.map(({ agent_id, version, dependencies }) => [agent_id, version, dependencies]).sort()).toEqual([
      ["extract", 1, ["fetch"]],
      ["fetch", 1, []],
      ["generate", 1, ["extract"]],
      ["review", 1, ["extract", "generate"]],
    ]);
    expect(own.find(({ agent_id }) => agent_id === "generate").payload).toEqual({ draft: `Page ${n}: Fact ${n}.` });
  }

  const finished = (await rigs[0].runs.list({ status: "succeeded", limit: 2000 })).filter(
    ({ id }) => id !== example.id,
  );
  expect(finished).toHaveLength(tasks.length);
  const firstHalf = finished.toSorted((x, y) => x.finished_at.localeCompare(y.finished_at)).slice(0, tasks.length / 2);
  // The few that met a hung worker may be late.
  expect(firstHalf.filter(({ priority }) => priority === "urgent").length).toBeGreaterThanOrEqual(URGENT - 3);

  // The run's host has each item or its copy, and so shows that the faults struck items.
  const items = await rigs[0].queue.list({ closedToo: true, limit: 10_000 });
  expect(items.map(({ state }) => state)).toEqual(Array(4 * (tasks.length + 1)).fill("done"));
  const client = a.client({ batch: true });
  const retried = items.filter(({ attempt }) => attempt > 1);
  const histories = await Promise.all(retried.map(({ qitemId }) => itemTransitions(client, qitemId)));
  const losses = histories.flat().flatMap(({ verb, note }) => (verb === "retry" ? note : []));
  expect(losses).toEqual(
    expect.arrayContaining(["The worker was silent for 3 s.", "The worker was ended by SIGKILL."]),
  );
  expect(losses.filter((note) => note.includes("not heard from"))).toEqual([]);
});
