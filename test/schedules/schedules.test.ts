import { afterAll, beforeAll, expect, test } from "vitest";
import { connect } from "../../src/clients/library/library.js";
import { Host } from "../support/host.js";

const SEAT = "dev-main@shop";
const HOUR = 3_600_000;
let host;
let rig;

const setClock = (time) => host.shiftClock(Date.parse(time) - Date.now());
const file = (name, more) => host.write(`${name}/rig.yaml`, JSON.stringify({ name, ...more }));
const up = (name, schedules, more) => rig.up(file(name, { schedules, ...more }));
const state = async (name) => (await rig.schedule.list({ rig: name }))[0];
const events = async (kind, name) =>
  (await host.json(["events", "--kind", kind, "--limit", "1000"])).filter(({ subject }) =>
    subject.startsWith(`${name}/`),
  );
const itemsOf = async (id) =>
  (await host.json(["queue", "list", "-a", "-A", "--limit", "1000"])).filter(({ tags }) =>
    tags.includes(`schedule:${id}`),
  );
const alertsOf = async (subject) => (await rig.inbox()).filter((alert) => alert.subject === subject);

/** By id. They are gathered on the way, as old ones are archived. */
const nightly = new Map();

/** Moves the clock to `time`, and waits until the schedule has gone on to `next`. */
async function reach(name, time, next) {
  setClock(time);
  await expect.poll(async () => (await state(name)).next).toBe(new Date(next).toISOString());
  for (const { qitemId, body, state } of await itemsOf("night")) {
    nightly.set(qitemId, body);
    if (state === "pending") await rig.queue.done(qitemId);
  }
}

beforeAll(async () => {
  host = await Host.create();
  setClock("2027-03-27T00:00Z");
  await host.start();
  rig = connect({ env: host.env });
  await rig.up(file("shop", { pods: [{ id: "dev", members: [{ id: "main", runtime: "stub" }] }] }));
});
afterAll(async () => {
  await rig?.close();
  await host?.destroy();
});

test("each due time gives one item through both clock changes, an outage, and a clock that steps back", async () => {
  await up("daily", [{ id: "night", cron: "30 2 * * *", timezone: "Europe/Paris", to: SEAT, body: "Due {{ due }}" }]);
  await reach("daily", "2027-03-27T01:31Z", "2027-03-28T01:00Z");
  await reach("daily", "2027-03-28T01:01Z", "2027-03-29T00:30Z");

  await host.kill();
  setClock("2027-10-30T12:00Z");
  await host.start();
  await reach("daily", "2027-10-30T12:00Z", "2027-10-31T00:30Z");
  await reach("daily", "2027-10-31T00:31Z", "2027-11-01T01:30Z");

  // Even when it is told to forget its next time, a time that has fired does not fire again.
  setClock("2027-10-31T00:00Z");
  await expect
    .poll(async () => rig.schedule.pause("night").then(async () => (await rig.schedule.resume("night")).next))
    .toBe("2027-10-31T00:30:00.000Z");
  await reach("daily", "2027-10-31T01:31Z", "2027-11-01T01:30Z");

  const dues = ["2027-03-27T01:30", "2027-03-28T01:00", "2027-03-29T00:30", "2027-10-31T00:30"];
  expect([...nightly.values()]).toEqual(dues.map((due) => `Due ${due}:00.000Z`));
  await rig.down("daily");
  expect(await state("daily")).toMatchObject({ status: "stopped", next: undefined });
});

test("a time is skipped while the last item is open, and an interval outlasts no step back", async () => {
  setClock("2027-11-02T00:00Z");
  await up("hourly", [{ id: "busy", every: "1h", to: SEAT, body: "Work" }]);
  const first = (await host.json(["schedule", "run", "hourly/busy"])).id;
  setClock("2027-11-02T01:30Z");
  await expect.poll(() => state("hourly")).toMatchObject({ skips: 1, lastOutcome: "skipped", lastWork: first });
  expect(await events("schedule.skipped", "hourly")).toMatchObject([{ data: { open: first } }]);

  setClock("2027-11-01T00:00Z");
  await expect
    .poll(async () => Date.parse((await state("hourly")).next))
    .toBeLessThan(Date.parse("2027-11-01") + 2 * HOUR);
  await host.json(["schedule", "pause", "busy"]);
  await host.json(["up", "hourly"]);
  expect((await host.rig(["schedule", "ls", "--rig", "hourly"])).stdout).toMatch(/hourly\/busy .*paused +every 1h/);
  expect(await itemsOf("busy")).toHaveLength(1);
  expect((await host.refusal(["schedule", "run", "bussy"])).error).toBe("schedule_not_found");
});

test("a kill as schedules fire leaves one item for each", async () => {
  const schedules = Array.from({ length: 300 }, (_, n) => ({
    id: `s${n}`,
    cron: "0 0 1 12 *",
    timezone: "UTC",
    to: SEAT,
    body: `Once ${n}`,
  }));
  await up("many", schedules);
  setClock("2027-12-01T00:00Z");
  await expect
    .poll(async () => (await rig.schedule.list({ rig: "many" })).some(({ lastWork }) => lastWork), { interval: 1 })
    .toBe(true);
  process.kill(host.pid, "SIGKILL");
  await host.kill();
  await host.start();
  await expect
    .poll(async () => (await rig.schedule.list({ rig: "many" })).every(({ next }) => next.startsWith("2028")))
    .toBe(true);
  const bodies = (await host.json(["queue", "list", "-A", "--limit", "1000"])).map(({ body }) => body);
  expect(bodies.filter((body) => body.startsWith("Once")).sort()).toEqual(schedules.map(({ body }) => body).sort());
  await host.json(["down", "many", "--delete"]);
  expect((await rig.schedule.list()).filter((each) => each.rig === "many")).toEqual([]);
});

test("a run gets the rig's values, also after a restart, and a schedule that cannot start raises one alert", async () => {
  const flow = JSON.stringify({
    steps: [
      {
        name: "say",
        action: "shell_exec",
        config: { command: "echo $FROM_RIG $FROM_FILE {{ state.inputs.key | size }} {{ state.inputs.key }}" },
      },
    ],
    outputs: { said: "{{ state.steps.say.output.stdout }}" },
  });
  host.write("flows/flow.yaml", flow);
  host.write("flows/.env", "FROM_FILE=file\n");
  host.write("flows/secrets.yaml", "KEY: a-long-secret\n");
  await up("flows", [{ id: "say", every: "1s", run: "flow.yaml", input: { key: "{{ secrets.KEY }}" } }], {
    env: { FROM_RIG: "rig" },
  });
  expect((await host.json(["ps"])).find(({ name }) => name === "flows").status).toBe("running");
  await host.stop();
  host.write("flows/flow.yaml", "steps: 7");
  await host.start();
  await expect.poll(async () => (await events("schedule.failed", "flows")).length).toBeGreaterThan(1);
  expect(await alertsOf("flows/say")).toMatchObject([
    { code: "schedule.failed", detail: expect.stringContaining("flow.yaml:1") },
  ]);

  host.write("flows/flow.yaml", flow);
  await expect.poll(() => alertsOf("flows/say")).toEqual([]);
  const { lastWork } = await rig.schedule.pause("say");
  await expect.poll(async () => (await rig.runs.get(lastWork)).outputs).toEqual({ said: "rig file 13 ***\n" });
});

test("mistakes are refused with their cause and line, and validate shows the next times", async () => {
  const lines = [
    "name: bad",
    "schedules:",
    `  - { id: a, cron: "61 * * * *", to: ${SEAT}, body: x }`,
    `  - { id: b, cron: "0 8 * * *", timezone: Europe/Pariss, to: ${SEAT}, body: x }`,
    "  - { id: c, every: 1h, to: dev-none@bad, body: x }",
    `  - { id: d, every: 1h, to: ${SEAT}, body: "{{ secrets.KEY }}" }`,
    "  - { id: e, every: 1h }",
    "triggers:",
    `  - { id: f, to: ${SEAT}, body: x }`,
  ];
  const { problems } = await host.refusal(["validate", host.write("bad/rig.yaml", lines.join("\n"))]);
  const causes = [
    "minute: 61",
    "not a time zone",
    "no seat",
    "cannot hold a secret",
    "an item or a run",
    '"secret" is missing',
  ];
  expect(problems).toMatchObject(
    causes.map((cause, n) => ({ line: n < 5 ? n + 3 : 9, message: expect.stringContaining(cause) })),
  );

  const good = host.write(
    "good/rig.yaml",
    `name: good\nschedules:\n  - { id: a, cron: "0 8 29 2 *", timezone: UTC, to: ${SEAT}, body: x }\ntriggers:\n  - { id: b, secret: "{{ secrets.HOOK }}", to: ${SEAT}, body: x }\n`,
  );
  expect((await host.rig(["validate", good])).stdout).toContain("2028-02-29T08:00:00Z, 2032-02-29T08:00:00Z");
  expect((await host.refusal(["up", good])).problems).toMatchObject([
    { line: 5, message: "The secret HOOK is not set." },
  ]);
});

test("a run under the same id is the same run, or is refused", async () => {
  const flow = host.write(
    "once.yaml",
    JSON.stringify({
      steps: [{ name: "mark", action: "shell_exec", config: { command: "echo x >> marks; wc -l < marks" } }],
      outputs: { marks: "{{ state.steps.mark.output.stdout }}" },
    }),
  );
  const run = (input) => rig.runs.run({ file: flow, id: "once", input });
  const runs = [...(await Promise.all([run({ a: 1, b: 2 }), run({ b: 2, a: 1 })])), await run({ a: 1, b: 2 })];
  expect(runs.map(({ outputs }) => outputs.marks.trim())).toEqual(["1", "1", "1"]);
  expect((await host.refusal(["run", flow, "--id", "once", "--input", '{"a": 2}'])).error).toBe("run_id_reuse");
});
