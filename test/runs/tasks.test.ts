import { pino } from "pino";
import { afterAll, beforeAll, expect, test } from "vitest";
import { taskLogs } from "../../src/features/logs/tables.js";
import { runs, steps } from "../../src/features/runs/tables.js";
import { embeddedBackend } from "../../src/platform/store/embedded/backend.js";
import { Store } from "../../src/platform/store/store.js";
import { rigFile } from "../seats/support.js";
import { cancelRun } from "../support/calls.js";
import { Host } from "../support/host.js";
import { mark, Project, shell } from "./support.js";

const RUNS = 10_000;
const WORKER_LINES = 2500;
const HOUR = 3_600_000;
const now = Date.now();

let a;
let b;

/** Runs that ended two hours ago, in which `write` took 1 to 100 ms and every tenth failed, and a worker's log. */
function history(tx) {
  const finishedAt = now - 2 * HOUR;
  const run = {
    name: "past",
    file: "/past.yaml",
    priority: "routine",
    sourceSeat: "human",
    sourceHost: "b",
    cursor: 0,
  };
  const fixed = { stepCount: 2, plan: { steps: [] }, inputs: {}, sealed: false, fingerprints: {} };
  const step = { action: "shell_exec", attempts: 1, failures: 0, round: 0, debug: false, size: 0, finishedAt };
  for (let index = 0; index < RUNS; index++) {
    const id = `past-${index}`;
    const status = index % 10 === 0 ? "failed" : "succeeded";
    const error = status === "failed" ? { message: "no" } : null;
    tx.insert(runs, {
      ...run,
      ...fixed,
      dismissed: false,
      id,
      seq: tx.seq(),
      status,
      startedAt: finishedAt - 200,
      finishedAt,
    });
    tx.insert(steps, { ...step, id: `${id}/fetch`, status: "succeeded", error: null, startedAt: finishedAt - 5 });
    tx.insert(steps, { ...step, id: `${id}/write`, status, error, startedAt: finishedAt - 1 - (index % 100) });
  }
  for (let index = 0; index < WORKER_LINES; index++) {
    const at = now + (index < WORKER_LINES / 2 ? -HOUR : HOUR) + index;
    tx.insert(taskLogs, {
      seq: tx.seq(),
      task: "T-1",
      kind: "worker",
      level: "info",
      source: "gen-1@far",
      at,
      text: `w${index}`,
      size: 5,
    });
  }
}

beforeAll(async () => {
  [a, b] = await Promise.all([Host.start(), Host.create({ database: "embedded" })]);
  const log = pino({ level: "silent" });
  const store = await Store.open(embeddedBackend(b.home, log), log);
  await store.write(history);
  await store.close();
  await a.link(await b.start());
});
afterAll(() => Promise.all([a.destroy(), b.destroy()]));

test("stats count what ended in the window, and what is still open", async () => {
  expect(await a.json(["stats"])).toMatchObject({ tasks: { finished: 0, failure_rate: 0, mean_ms: null }, steps: [] });
  const project = new Project(a, {
    metadata: { name: "mixed" },
    steps: [
      shell("never", "true", { when: false }),
      shell("optional", "false", { on_failure: "skip" }),
      shell("check", "test {{ state.inputs.ok }} = yes", {
        depends_on: ["optional"],
        retry_policy: { max_attempts: 2, backoff_sec: 0 },
      }),
    ],
  });
  for (const ok of ["yes", "yes", "yes", "no"]) await project.run({ ok });
  const open = await new Project(a, { metadata: { name: "open" }, steps: [shell("hold", mark("x", "gate"))] }).start();
  await a.json(["up", a.write("rig.yaml", rigFile("shop", [{ id: "main", runtime: "stub" }]))]);
  const create = (id) => a.json(["queue", "create", "--destination", "dev-main@shop", "--id", id, "--body", "work"]);
  await Promise.all([create("one"), create("two")]);
  const seat = { env: { OPENRIG_SESSION_NAME: "dev-main@shop" } };
  await a.json(["queue", "claim", "one"], seat);
  await a.json(["queue", "done", "one"], seat);

  const stats = await a.json(["stats", "--since", "10m"]);
  expect(stats).toMatchObject({
    tasks: { finished: 4, failed: 1, per_minute: 0.4, failure_rate: 0.25 },
    items: { finished: 1, failed: 0 },
    destinations: [{ destination: "dev-main@shop", finished: 1, p95_ms: expect.any(Number) }],
    backlog: { runs_running: 1, runs_waiting: 0, items_pending: 1, items_in_progress: 0 },
  });
  expect(
    Object.fromEntries(stats.steps.map((row) => [row.step, [row.finished, row.failed, row.retries, row.open]])),
  ).toEqual({
    optional: [4, 4, 0, 0],
    check: [4, 1, 1, 0],
    hold: [0, 0, 0, 1],
  });
  const scrape = (await (await fetch(`${a.url}/metrics`)).text()).split("\n");
  expect(scrape).toEqual(
    expect.arrayContaining([
      'rig_run_steps_finished_total{action="shell_exec"} 8',
      'rig_run_steps_failed_total{action="shell_exec"} 5',
      'rig_run_steps_failed_total{action="mcp_call"} 0',
      "rig_run_duration_seconds_count 4",
      'rig_runs_active{status="running"} 1',
    ]),
  );
  await cancelRun(open.client, open.id);
  expect((await a.rig(["stats"])).stdout).toMatch(/4 finished.*1 failed \(25%\).*\nmixed +check +4 +25% +1 /s);
  expect((await a.refusal(["stats", "--since", "soon"])).error).toBe("invalid_argument");
});

test("stats of ten thousand runs on another host, alone and added to this one's", async () => {
  expect((await a.json(["stats", "--host", b.id])).tasks.finished).toBe(0);
  expect(await a.json(["stats", "--host", b.id, "--since", "3h"])).toMatchObject({
    hosts: [b.id],
    tasks: { finished: RUNS, failure_rate: 0.1, mean_ms: 200 },
    steps: [
      { host: b.id, workflow: "past", step: "write", finished: RUNS, failure_rate: 0.1, p95_ms: 95 },
      { step: "fetch", failed: 0, mean_ms: 5 },
    ],
  });
  const [here, all] = await Promise.all([a.json(["stats"]), a.json(["stats", "--all-hosts", "--since", "3h"])]);
  expect(all).toMatchObject({ hosts: [a.id, b.id], tasks: { finished: RUNS + here.tasks.finished } });
});

test("a task's lines come from steps and workers on all hosts, in time order, past any page", async () => {
  const project = new Project(a, {
    steps: [
      shell("first", "printf 'one\\n\\033[31mtwo\\n' >&2"),
      shell("second", "echo three >&2", { depends_on: ["first"] }),
    ],
  });
  await project.run();
  await (await project.start({ id: "T-1" })).end();
  const lines = await a.json(["logs", "--task", "T-1"]);
  const workers = Array.from({ length: WORKER_LINES }, (_, index) => `w${index}`);
  expect(lines.map(({ text }) => text)).toEqual(workers.toSpliced(WORKER_LINES / 2, 0, "one", "\x1b[31mtwo", "three"));
  expect(lines[0]).toMatchObject({ host: b.id, kind: "worker", source: "gen-1@far" });
  expect(await b.json(["logs", "--task", "T-1", "--host", a.id])).toEqual(lines.filter(({ kind }) => kind === "step"));
  expect(await a.json(["logs", "--task", "no such task"])).toEqual([]);

  await b.stop();
  const { code, stdout, stderr } = await a.rig(["logs", "--task", "T-1"]);
  expect([code, stdout.includes("\x1b"), stderr.includes(b.id)]).toEqual([3, false, true]);
  expect(stdout).toContain(`${a.id} second  three\n`);
});
