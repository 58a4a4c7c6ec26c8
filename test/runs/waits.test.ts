import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Alerts } from "../../src/features/alerts/alerts.js";
import { taskLogs } from "../../src/features/logs/tables.js";
import { interrupted } from "../../src/features/runs/action.js";
import { basicActions } from "../../src/features/runs/actions/registry.js";
import { cancelRun } from "../../src/features/runs/cancel.js";
import { Engine } from "../../src/features/runs/engine.js";
import { readRun } from "../../src/features/runs/read.js";
import { runRetention } from "../../src/features/runs/retention.js";
import { runStarter } from "../../src/features/runs/start.js";
import { defineStepAlerts } from "../../src/features/runs/step-alerts.js";
import { runs, steps as stepRows } from "../../src/features/runs/tables.js";
import { Vault } from "../../src/features/runs/vault.js";
import { workflowOpener } from "../../src/features/runs/workflow/open.js";
import { findArchived } from "../../src/platform/store/archive.js";
import { embeddedBackend, embeddedFolder } from "../../src/platform/store/embedded/backend.js";
import { Store } from "../../src/platform/store/store.js";
import { Timer } from "../../src/platform/timer/timer.js";
import { shell, value } from "./support.js";

const home = mkdtempSync(join(tmpdir(), "rig-waits-"));
const log = pino({ level: "silent" });
const abandoned = [];
let store;
let engine;

function startEngine(more = {}) {
  const ticket = {
    config: { properties: {} },
    begin: async (_tx, { run, step }) => `${run.id}:${step.name}`,
    abandon: async (tx, handle) => tx.afterCommit(() => abandoned.push(handle)),
  };
  engine = new Engine(store, basicActions().set("ticket", ticket), new Vault(home), new Timer(store, log), log);
  for (const [name, action] of Object.entries(more))
    engine.actions.set(name, { config: { properties: {} }, ...action });
  engine.start();
}

beforeAll(async () => {
  cpSync(process.env.RIG_TEST_TEMPLATE, embeddedFolder(home), { recursive: true });
  store = await Store.open(embeddedBackend(home, log), log);
  startEngine();
});

afterAll(async () => {
  await engine.stop();
  await store.close();
  rmSync(home, { recursive: true });
});

async function start(id, steps, changes = {}, env = {}) {
  const request = {
    id,
    file: "flow.yaml",
    source: JSON.stringify({ steps }),
    directory: home,
    env: { PATH: process.env.PATH, ...env },
  };
  const { plan, ...opened } = await workflowOpener(engine.actions)(request, false);
  return runStarter(engine)({
    id,
    priority: "routine",
    startedBy: { seat: "human@host", host: "here" },
    plan: { ...plan, ...changes },
    ...opened,
  });
}

const ticket = (name, more) => ({ name, action: "ticket", ...more });

async function statuses(id) {
  const { run, steps } = await readRun(store, { id });
  return [run.status, ...steps.map(({ status }) => status)].join(" ");
}

test("a wait holds no slot, survives a restart, and ends only with the commit that closes it", async () => {
  await start(
    "w",
    [
      ticket("a", { output_schema: "integer" }),
      value("b", []),
      value("c", ["{{ state.steps.a.output }}"], { depends_on: ["a"] }),
    ],
    { maxParallel: 1 },
  );
  await expect.poll(() => statuses("w")).toBe("running running succeeded pending");
  await engine.stop();
  startEngine();

  const close = (output, after) =>
    store.write(async (tx) => {
      const wait = await engine.waitingOn(tx, "w:a");
      expect(wait.accept("seven")).toMatchObject({ code: "schema_mismatch" });
      await wait.finish(wait.accept(output));
      after?.();
    });
  await expect(close(6, () => expect.unreachable("the closer changed its mind"))).rejects.toThrow("changed its mind");
  expect(await statuses("w")).toBe("running running succeeded pending");
  await close(7);
  await expect.poll(() => statuses("w")).toBe("succeeded succeeded succeeded succeeded");
  expect((await readRun(store, { id: "w", step: "c" })).steps.at(-1).outputJson).toBe("[7]");
});

test("a wait is abandoned when it times out and when its run is canceled", async () => {
  await start("x", [ticket("late", { config: { timeout: 0.05 }, on_failure: "skip" }), ticket("open")]);
  await expect.poll(() => statuses("x")).toBe("running skipped running");
  await cancelRun(engine, "x");
  expect(abandoned).toEqual(["x:late", "x:open"]);
  expect(await store.write((tx) => engine.waitingOn(tx, "x:open"))).toBeUndefined();
});

test("a failure beside an open wait reaches the inbox, and the wait's result is still kept", async () => {
  const alerts = await Alerts.load(store, "here", log);
  defineStepAlerts(alerts, engine);
  await start("f", [ticket("open"), shell("broken", "exit 1")]);
  await expect.poll(() => statuses("f")).toBe("waiting running failed");
  expect(alerts.about("f/broken")).toHaveLength(1);
  await store.write(async (tx) => (await engine.waitingOn(tx, "f:open")).finish({ json: "1", masked: "1" }));
  expect(await statuses("f")).toBe("failed succeeded failed");
  expect(alerts.about("f/broken")).toEqual([]);
});

test("after a long stop, work that outlived the node is found again, and other work is interrupted, not timed out", async () => {
  const forever = { outlivesNode: true, run: () => new Promise(() => {}) };
  await engine.stop();
  startEngine({ pane: forever, call: forever });
  await start("z", [
    { name: "a", action: "pane" },
    { name: "b", action: "call", idempotent: true },
  ]);
  await engine.stop();
  await store.write((tx) => tx.update(stepRows, "z/b", { dueAt: 1 }));
  startEngine({
    pane: { ...forever, recover: async () => "found" },
    call: { run: () => "again", recover: () => sleep(5).then(() => Promise.reject(interrupted())) },
  });
  await expect.poll(() => statuses("z")).toBe("succeeded succeeded succeeded");
  expect((await readRun(store, { id: "z" })).steps).toMatchObject([
    { outputJson: '"found"', attempts: 1 },
    { outputJson: '"again"', attempts: 2 },
  ]);
});

test("a plan may let other branches go on after a failure", async () => {
  const steps = [
    value("bad", "not JSON"),
    shell("slow", "echo noted >&2"),
    value("child", [], { depends_on: ["bad"] }),
    value("other", [], { depends_on: ["slow"] }),
  ];
  await start("y", steps, { failureStops: "descendants" });
  await expect.poll(() => statuses("y")).toBe("failed failed succeeded pending succeeded");
  expect(await store.db.select().from(taskLogs)).toMatchObject([{ task: "y", source: "slow", text: "noted" }]);
  expect([engine.activeRuns.loads().length, engine.activeRuns.slotsTaken]).toEqual([0, 0]);
});

test("retention archives finished runs whole, and leaves active ones", async () => {
  await start("done", [shell("a", "echo noted >&2")]);
  await start("done0", [ticket("a")]);
  await expect.poll(() => statuses("done")).toBe("succeeded succeeded");
  expect(await store.write((tx) => runRetention(tx, 0))).toBe(0);
  await store.write((tx) => runRetention(tx, Date.now() + 1));
  await expect(statuses("done")).rejects.toMatchObject({ code: "run_not_found" });
  expect((await findArchived(store.db, runs, "done")).status).toBe("succeeded");
  expect((await store.db.select().from(stepRows)).map(({ id }) => id)).toEqual(["done0/a"]);
  expect(await store.db.select().from(taskLogs)).toEqual([]);
});
