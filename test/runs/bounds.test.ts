import { afterAll, beforeAll, expect, test } from "vitest";
import { Host } from "../support/host.js";
import { mark, Project, shell, statusesOf } from "./support.js";

const HOUR = 3_600_000;
let host;
beforeAll(async () => {
  host = await Host.create({ env: { NODE_OPTIONS: "--max-old-space-size=192" } });
  host.shiftClock(0);
  await host.start();
});
afterAll(() => host.destroy());

const ask = (name, config, more) => ({
  name,
  action: "agent",
  config: { to: "human@host", prompt: "?", ...config },
  ...more,
});
const flaky = (seconds) =>
  shell("flaky", "test -e again", { retry_policy: { max_attempts: 1000, backoff_sec: seconds } });

/** The node's time, as it stamps a new run. */
const offset = async () =>
  Date.parse((await new Project(host, { steps: [shell("a", ":")] }).run()).started_at) - Date.now();
async function shift(ms) {
  host.shiftClock(ms);
  await expect.poll(async () => Math.abs((await offset()) - ms)).toBeLessThan(HOUR / 4);
}

test("retries and timeouts set while the clock was ahead do not wait for it, and those it passes are due", async () => {
  await shift(2 * HOUR);
  const early = await new Project(host, {
    steps: [flaky(1), ask("late", { timeout: 2 }, { on_failure: "skip" })],
  }).start();
  await early.until({ flaky: "retrying" });
  await shift(0);
  early.write("again");
  expect(statusesOf(await early.end())).toEqual({ flaky: "succeeded", late: "skipped" });

  const steps = [
    flaky(1800),
    ask("late", { timeout: 1800 }, { on_failure: "skip" }),
    shell("busy", mark("busy", "go")),
  ];
  const passed = await new Project(host, { steps }).start();
  await passed.until({ flaky: "retrying" });
  passed.write("again");
  await shift(HOUR);
  await passed.until({ flaky: "succeeded", late: "skipped", busy: "running" });
  passed.write("go");
  expect((await passed.end()).status).toBe("succeeded");
});

test("waiting runs with more plans and inputs than the heap holds go on, also after a restart", async () => {
  const size = shell("size", "printf %s {{ state.doc | size }}", {
    depends_on: ["ask"],
    config: { pad: "é€".repeat(150_000) },
  });
  const project = new Project(host, { steps: [ask("ask"), size] });
  const started = [];
  for (let n = 0; n < 100; n++)
    started.push((await project.start({ input: { doc: "€".repeat(500_000 + n) } })).started);
  await host.kill();
  await host.start();
  await expect.poll(async () => (await host.json(["stats"])).steps.find(({ step }) => step === "ask")?.open).toBe(100);
  for (const n of [0, 99]) {
    Object.assign(project, { id: started[n].id, started: started[n] });
    await host.json(["queue", "done", (await project.get()).steps.ask.handle, "--result", "1"]);
    expect((await project.end()).steps.size.output.stdout).toBe(String(500_000 + n));
  }
});

test("many steps that print and read large outputs at once take turns on the heap", async () => {
  const steps = Array.from({ length: 40 }, (_, n) => [
    shell(`make${n}`, "head -c 4000000 /dev/zero | tr '\\0' x"),
    shell(`read${n}`, `printf %s {{ state.steps.make${n}.output.stdout | size }}`, { depends_on: [`make${n}`] }),
  ]).flat();
  const outputs = { last: "{{ state.steps.read39.output.stdout }}" };
  const project = new Project(host, { steps, outputs }, { files: { ".openrig.yaml": "max_parallel: 64" } });
  const { pid } = host;
  expect((await host.json(["run", project.file])).outputs).toEqual({ last: "4000000" });
  expect((await host.json(["daemon", "status"])).pid).toBe(pid);
});
