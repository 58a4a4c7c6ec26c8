import { afterAll, beforeAll, expect, test } from "vitest";
import { databaseText, Project, shell } from "../runs/support.js";
import { cancelRun, changeItem, checkRun, handOffItem, nextItems, showItem } from "../support/calls.js";
import { arrival, startLoggingHost, upStubs } from "../support/seats.js";
import { puppet } from "./support.js";

// Every host has these seats. b is linked to a and to c, which do not know each other.
const [ONE, TWO] = ["dev-one@shop", "dev-two@shop"];
const SCORE = { type: "object", required: ["score"], properties: { score: { type: "integer" } } };
const STRICT = { id: "strict", runtime: "terminal", input_schema: { type: "string", pattern: "^hush-[a-z]+$" } };
let a;
let b;
let c;

const ask = (config, more = {}) => ({
  inputs: {},
  steps: [{ name: "ask", action: "agent", config, ...more }],
  outputs: { answer: "{{ state.steps.ask.output }}" },
});
const start = (config, more, request) => new Project(a, ask(config, more)).start(request);
const take = async (host, seat) => (await nextItems(host.client({ seat }), { waitMs: 30_000 }))[0];
const finish = (host, seat, { qitemId }, result) =>
  changeItem(host.client({ seat }), qitemId, { verb: "done", resultJson: JSON.stringify(result) });
const handOff = (host, seat, { qitemId }, to) => handOffItem(host.client({ seat }), qitemId, { to });
const stateOf = async (host, { qitemId }) => (await showItem(host.client(), qitemId)).state;

beforeAll(async () => {
  [a, b, c] = await Promise.all([startLoggingHost(), startLoggingHost(), startLoggingHost()]);
  const quiet = ["one", "two"].map((id) => ({ id, runtime: "terminal" }));
  await Promise.all([
    upStubs(a, "shop", [...quiet, STRICT]),
    upStubs(b, "shop", ["one", quiet[1], STRICT, puppet("work", { env: { SEAT_KEY: "hush-of-the-seat" } })]),
    upStubs(c, "shop", quiet),
  ]);
  await a.link(b);
  await b.link(c);
});
afterAll(() => Promise.all([a, b, c].map((host) => host?.destroy())));

test("a worker on another host gets the run's id and its input with its type, and no secret is shown", async () => {
  const workflow = ask({ to: "dev-work@shop@{{ state.inputs.host }}", input: { text: "7", key: "{{ env.API_KEY }}" } });
  const project = new Project(a, { ...workflow, inputs: { host: "string" } }, { env: { API_KEY: "a-long-secret" } });
  const run = await project.run({ host: b.id });
  expect(run.outputs).toEqual({ answer: { task_id: run.id, input: { text: "7", key: "***" } } });
});

test.each(["its own", "another"])(
  "whoever takes an item on %s host gets its secrets, and none is stored",
  async (which) => {
    const host = which === "another" ? b : a;
    const secret = `hush-"${which}"`;
    const workflow = ask({ to: `${TWO}@${host.id}`, prompt: "Use {{ env.API_KEY }}", input: ["{{ env.API_KEY }}"] });
    workflow.steps.push(shell("use", "printf %s {{ state.steps.ask.output }} > seen", { depends_on: ["ask"] }));
    const project = await new Project(a, workflow, { env: { API_KEY: secret } }).start();
    const item = await take(host, TWO);
    expect(item.body).toBe(`Use ${secret}\n\nInput:\n${JSON.stringify([secret])}`);
    expect((await showItem(host.client(), item.qitemId)).body).toMatch(/^Use \[secret \w+\]/);
    expect((await showItem(host.client({ seat: TWO }), item.qitemId)).body).toBe(item.body);
    expect((await showItem(host.client({ seat: ONE }), item.qitemId)).body).toMatch(/^Use \[secret \w+\]/);
    await finish(host, TWO, item, `${secret}.sql`);
    expect((await project.end()).outputs).toEqual({ answer: "***.sql" });
    expect(project.read("seen")).toBe(`${secret}.sql`);
    expect((await databaseText(a)) + (await databaseText(b))).not.toMatch(/hush-\W+(its|another)/);
  },
);

test("each successor of a handoff gets the secrets, also after a restart, and a result is checked and passed on whole", async () => {
  const env = { API_KEY: "hush-passed-on", PIN_SECRET: "918273645" };
  const workflow = ask(
    { to: ONE, prompt: "Use {{ env.API_KEY }} and {{ env.PIN_SECRET }}" },
    { output_schema: { pin: "integer", id: "integer", text: { type: "string", pattern: "^[0-9]+$" } } },
  );
  workflow.steps.push(shell("use", "printf %s {{ state.steps.ask.output }} > seen", { depends_on: ["ask"] }));
  const project = await new Project(a, workflow, { env }).start();
  let [host, seat, item] = [a, ONE, await take(a, ONE)];
  for (const next of [a, b, c]) {
    await handOff(host, seat, item, next === host ? TWO : `${TWO}@${next.id}`);
    if (next === c) await c.kill().then(() => c.start());
    [host, seat, item] = [next, TWO, await take(next, TWO)];
    expect(item.body).toBe("Use hush-passed-on and 918273645");
  }
  const resultJson = '{"pin":918273645,"id":-1234567890918273645,"text":"918273645"}';
  await changeItem(c.client({ seat }), item.qitemId, { verb: "done", resultJson });
  await project.end();
  expect(project.read("seen")).toBe(resultJson);
  for (const each of [a, b, c]) expect(await databaseText(each)).not.toMatch(/hush-passed-on|918273645/);
});

test("a seat's input schema is checked against the secret and not its seal, on another host and after a handoff", async () => {
  const seat = "dev-strict@shop";
  const startWith = (to, API_KEY) =>
    new Project(a, ask({ to, input: "{{ env.API_KEY }}" }), { env: { API_KEY } }).start();
  for (const [host, first] of [
    [b, `${seat}@${b.id}`],
    [a, ONE],
    [b, ONE],
  ]) {
    const project = await startWith(first, "hush-fits");
    if (first === ONE) await handOff(a, ONE, await take(a, ONE), host === a ? seat : `${seat}@${b.id}`);
    const item = await take(host, seat);
    expect(item.body).toBe('"hush-fits"');
    await finish(host, seat, item, 1);
    expect((await project.end()).outputs).toEqual({ answer: 1 });
  }
  const refused = await (await startWith(`${seat}@${b.id}`, "hush-2-fits-not")).end();
  expect(JSON.stringify(refused)).toContain("does not fit the input schema");
  for (const host of [a, b]) expect(await databaseText(host)).not.toMatch(/hush-fits|fits-not/);
});

test("a worker's own secret in its result reaches the next step whole, and is stored sealed", async () => {
  const workflow = ask({ to: `dev-work@shop@${b.id}`, input: { output: "{{ 'hush-of' | append: '-the-seat.sql' }}" } });
  workflow.steps.push(shell("use", "printf %s {{ state.steps.ask.output }} > seen", { depends_on: ["ask"] }));
  const project = new Project(a, workflow);
  const run = await project.run();
  expect([run.outputs.answer, project.read("seen")]).toEqual(["***.sql", "hush-of-the-seat.sql"]);
  expect((await showItem(b.client(), run.steps.ask.handle)).result).toMatch(/^\[secret \w+\]\.sql$/);
});

test("an agent on another host is nudged, and told why a result does not fit", async () => {
  const project = await start(
    { to: `${ONE}@${b.id}`, prompt: "Score it" },
    { output_schema: SCORE },
    { priority: "urgent" },
  );
  const item = await take(b, ONE);
  expect(item).toMatchObject({ body: "Score it", priority: "urgent", taskId: project.id, resultSchema: SCORE });
  await arrival(b, ONE, item.qitemId);
  const refusal = await finish(b, ONE, item, { score: "high" }).catch((error) => error);
  expect([refusal.code, refusal.message]).toEqual([
    "schema_mismatch",
    expect.stringContaining("score must be integer"),
  ]);
  await finish(b, ONE, item, { score: 9 });
  expect((await project.end()).outputs).toEqual({ answer: { score: 9 } });
});

test("the operator can be asked, and a prompt takes an input below it", async () => {
  const project = await start({ to: "human@host", prompt: "Ship it?", input: { tests: "green" } });
  const item = await a.json(["queue", "next"]);
  expect(item.body).toBe('Ship it?\n\nInput:\n{"tests":"green"}');
  await a.json(["queue", "done", item.qitemId, "--result", "\uFEFFtrue"]);
  expect((await project.end()).outputs).toEqual({ answer: true });
});

test("a run rides out a host that is away, and a restart on either side", async () => {
  await b.kill();
  const project = await start({ to: `${TWO}@${b.id}`, prompt: "Wait for it" });
  await a.kill();
  await Promise.all([a.start(), b.start()]);
  const item = await take(b, TWO);
  await a.kill();
  await finish(b, TWO, item, "done");
  await a.start();
  expect(await project.end()).toMatchObject({ outputs: { answer: "done" }, steps: { ask: { attempts: 1 } } });
});

test("handoffs are followed, also to a host that the run's does not know, and keep the schema", async () => {
  const project = await start({ to: ONE, prompt: "Pass it on" }, { output_schema: SCORE });
  await handOff(a, ONE, await take(a, ONE), `${TWO}@${b.id}`);
  await handOff(b, TWO, await take(b, TWO), `${ONE}@${c.id}`);
  const last = await take(c, ONE);
  expect(last.taskId).toBe(project.id);
  await expect(finish(c, ONE, last, 1)).rejects.toMatchObject({ code: "schema_mismatch" });
  await finish(c, ONE, last, { score: 1 });
  expect((await project.end()).outputs).toEqual({ answer: { score: 1 } });
});

test("a successor that is denied fails the step with its reason", async () => {
  const project = await start({ to: `${TWO}@${b.id}`, prompt: "Do it" });
  await handOff(b, TWO, await take(b, TWO), `${TWO}@${a.id}`);
  const { qitemId } = await take(a, TWO);
  await changeItem(a.client({ seat: TWO }), qitemId, { verb: "update", state: "denied", note: "Not my job." });
  expect(await project.end()).toMatchObject({
    status: "failed",
    error: expect.stringContaining("denied. Not my job."),
  });
});

test("cancelling the run, or its timeout, cancels the item wherever the work has gone", async () => {
  const handed = await start({ to: `${TWO}@${b.id}`, prompt: "Do it" });
  await handOff(b, TWO, await take(b, TWO), `${TWO}@${c.id}`);
  const far = await take(c, TWO);
  const local = await start({ to: TWO, prompt: "Do it" });
  const near = await take(a, TWO);
  for (const { id } of [handed, local]) await cancelRun(a.client(), id);
  expect(await stateOf(a, near)).toBe("canceled");
  await expect.poll(() => stateOf(c, far)).toBe("canceled");

  const late = await start({ to: TWO, prompt: "Hurry", timeout: 0.2 });
  expect((await late.end()).error_code).toBe("timeout");
  expect(await nextItems(a.client({ seat: TWO }))).toEqual([]);
});

test("a seat that does not exist fails the step, here or there, and a bad name is found before the run", async () => {
  for (const to of ["dev-onr@shop", `dev-onr@shop@${b.id}`]) {
    expect(await (await start({ to, prompt: "Hello" })).end()).toMatchObject({
      status: "failed",
      error: expect.stringContaining("no seat"),
    });
  }
  const { client, file } = new Project(a, ask({ to: ONE, priority: "soon" }));
  await expect(checkRun(client, { file })).rejects.toThrow("not a priority");
});

test("a result may be a word of its schema that is also a password", async () => {
  const workflow = ask({ to: TWO, prompt: "postgres or sqlite?" }, { output_schema: { enum: ["postgres", "sqlite"] } });
  const project = await new Project(a, workflow, { env: { DB_PASSWORD: "postgres" } }).start();
  await finish(a, TWO, await take(a, TWO), "postgres");
  expect((await project.end()).status).toBe("succeeded");
});
