import { join } from "node:path";
import postgres from "postgres";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { InboxRpc, MessageRpc, QueueRpc } from "../../src/api/services.js";
import { connect } from "../../src/clients/library/library.js";
import { mark, shell } from "../runs/support.js";
import { readIfThere } from "../seats/support.js";
import { Host } from "../support/host.js";
import { arrival, inside, startLoggingHost, upStubs } from "../support/seats.js";
import { alertOn, alertsOn, answer, cleared } from "./support.js";

const MAIN = "dev-main@shop";
let a;
let b;
let rig;
let ids = 0;

const create = async (destination, body, more) => (await rig.queue.create({ destination, body, ...more })).item.qitemId;
const show = (id) => a.client().call(QueueRpc.show, { id });
const change = (id, request, seat) =>
  a
    .client({ seat })
    .call(QueueRpc.change, { id, ...request })
    .catch((error) => error.code);
const start = async (steps) =>
  (
    await a.json([
      "run",
      a.write(`flow-${++ids}.json`, JSON.stringify({ metadata: { name: "flow" }, steps })),
      "--detach",
    ])
  ).id;
const ends = (id, status) => expect.poll(async () => (await rig.runs.get(id)).status).toBe(status);

beforeAll(async () => {
  a = await Host.create({ env: { OPENRIG_LOOP_SENDS_PER_MINUTE: "1" } });
  a.env.RIGMESH_STUB_LOG = a.folder;
  a.shiftClock(0);
  [, b] = await Promise.all([a.start(), startLoggingHost()]);
  await Promise.all([a.link(b), upStubs(a, "shop", ["main", "qa"]), upStubs(b, "far", ["one"])]);
  rig = connect({ env: a.env });
});
afterEach(async () => expect((await alertsOn(a)).map(({ code }) => code)).toEqual([]));
afterAll(async () => {
  await rig?.close();
  await Promise.all([a?.destroy(), b?.destroy()]);
});

test("the inbox is sorted before it is cut, over pages and hosts, and a note leaves a question as it is", async () => {
  const mail = await rig.send("human@host", "old news");
  const blocked = await create(MAIN, "Deploy");
  await change(blocked, { verb: "block", blockedOn: "human@host", note: "Which region?" }, MAIN);
  const [question] = await rig.inbox();
  const far = await b.json(["queue", "create", "--destination", "human@host", "--body", "Far"]);
  const tasks = await Promise.all(Array.from({ length: 5 }, () => create("human@host", "x".repeat(900_000))));
  await change(blocked, { verb: "update", note: "still waiting" }, MAIN);

  expect((await a.json(["inbox", "--limit", "2"])).map(({ subject }) => subject)).toEqual([blocked, far.qitemId]);
  const all = await rig.inbox({ host: a.id });
  expect(all.map(({ subject }) => subject)).toEqual([blocked, ...tasks, `${mail.id}@${a.id}`]);
  expect((await a.client().call(InboxRpc.list, {})).entries.length).toBeLessThan(all.length);
  expect(all[0]).toMatchObject({ id: question.id, since: question.since, summary: "Which region?", kind: "item" });
  expect(all[0].detail).toBe("Deploy\nWhich region?\nNote: still waiting");
  expect(await (await fetch(`${a.url}/metrics`)).text()).toContain('rig_alerts{code="item.question"} 6');

  await change(blocked, { verb: "block", blockedOn: "human@host", note: "Which zone?" }, MAIN);
  expect(await answer(a, question.id, "answer", "eu-west")).toBe("alert_gone");
  await rig.answer(blocked, "answer", { text: "zone-b" });
  await arrival(a, MAIN, "zone-b");
  await Promise.all(tasks.map((id) => rig.answer(id, "decline")));
  await rig.answer(all.at(-1).id, "dismiss");
  await answer(b, far.qitemId, "decline");
});

test("no verb closes a question without an answer", async () => {
  const run = await start([{ name: "ask", action: "agent", config: { to: "human@host", prompt: "Ship it?" } }]);
  const { id, subject } = await alertOn(a, { code: "item.question" });
  for (const request of [
    { verb: "done" },
    { verb: "done", note: "seen" },
    { verb: "done", resultJson: " null" },
    { verb: "update", state: "done", closureReason: "no-follow-on" },
  ])
    expect(await change(subject, request)).toBe("answer_required");
  expect(await answer(a, id, "answer", " ")).toBe("answer_required");
  await answer(a, id, "answer", '{"ship": true}');
  await ends(run, "succeeded");
  expect((await rig.runs.get(run)).steps.ask.output).toEqual({ ship: true });

  const blocked = await create(MAIN, "Migrate");
  await change(blocked, { verb: "block", blockedOn: "human@host", note: "Sure?" }, MAIN);
  for (const request of [{ verb: "resolve" }, { verb: "done" }, { verb: "update", state: "pending" }])
    expect(await change(blocked, request)).toBe("answer_required");
  expect(await change(blocked, { verb: "resolve", note: "yes" }, MAIN)).toBe("unauthorized");
  expect(await change(blocked, { verb: "claim" }, MAIN)).toMatchObject({ state: "in-progress" });
});

test("an answer is text where only text fits the schema", async () => {
  const ask = { name: "ask", action: "agent", config: { to: "human@host", prompt: "Which version?" } };
  const run = await start([{ ...ask, output_schema: { type: "string" } }]);
  await answer(a, (await alertOn(a, { code: "item.question" })).id, "answer", "1.10");
  await ends(run, "succeeded");
  expect((await rig.runs.get(run)).steps.ask.output).toBe("1.10");
});

test("a waiting step is run again alone, given its output or skipped, and a failed run is resumed", async () => {
  const failing = (name) => shell(name, `${mark(name)}; test -e mended`, { on_failure: "fallback_to_human" });
  const run = await start([
    ...["again", "given", "skipped"].map(failing),
    shell("last", "test -e whole", { depends_on: ["again", "given", "skipped"] }),
  ]);
  await ends(run, "waiting");
  a.write("mended", "");
  await answer(a, `${run}/again`, "retry");
  await cleared(a, { subject: `${run}/again` });
  await answer(a, `${run}/given`, "output", "by hand");
  await answer(a, `${run}/skipped`, "skip");
  const failed = await alertOn(a, { code: "run.failed", subject: run });
  a.write("whole", "");
  await answer(a, failed.id, "resume");
  await ends(run, "succeeded");
  expect((await rig.runs.get(run)).steps).toMatchObject({
    given: { output: "by hand" },
    skipped: { status: "skipped" },
  });
  expect(["again", "given"].map((name) => readIfThere(join(a.folder, name)))).toEqual(["x\nx\n", "x\n"]);
});

test("the loop guard's hold is released or discarded for one seat", async () => {
  const talker = a.client(await inside(a, "dev-talker@mouth"));
  const say = (body) => talker.call(MessageRpc.send, { id: `said-${++ids}`, target: { seat: MAIN }, body });
  for (const [choice, word] of [
    ["discard", "dropped"],
    ["release", "released"],
  ]) {
    await say("let through");
    await say(word);
    await answer(a, (await alertOn(a, { code: "guard.tripped", subject: "dev-talker@mouth" })).id, choice);
  }
  await arrival(a, MAIN, "released");
  expect(readIfThere(join(a.folder, `${MAIN}.jsonl`))).not.toContain("dropped");
});

test("an item whose seat is removed is an orphan until the seat is back, or it is reassigned", async () => {
  await upStubs(a, "temp", ["one"]);
  const id = await create("dev-one@temp", "Left behind");
  await a.json(["down", "temp", "--delete"]);
  expect(await alertsOn(a)).toMatchObject([{ code: "item.orphaned", subject: id }]);
  await upStubs(a, "temp", ["one"]);
  expect(await alertsOn(a)).toEqual([]);
  await a.json(["down", "temp", "--delete"]);
  expect(await answer(a, id, "reassign", "dev-nobody@shop")).toBe("unknown_destination_seat");
  await answer(a, id, "reassign", "dev-qa@shop");
  await arrival(a, "dev-qa@shop", "Left behind");
});

test("an item is stuck from its tier's deadline on, also if that passes while the node is down", async () => {
  const id = await create(MAIN, "Hurry", { tier: "fast", nudge: false });
  const { closureRequiredAt } = await change(id, { verb: "claim" }, MAIN);
  expect(await alertsOn(a)).toEqual([]);
  await a.stop();
  await a.start();
  a.shiftClock(Date.parse(closureRequiredAt) - Date.now() + 1000);
  const stuck = await alertOn(a, { code: "item.stuck" });
  expect(stuck).toMatchObject({ subject: id, since: closureRequiredAt });
  await answer(a, stuck.id, "remind");
  await arrival(a, MAIN, "was due at");
  await answer(a, stuck.id, "cancel");
  expect(await show(id)).toMatchObject({ state: "canceled" });
  a.shiftClock(0);
});

test.runIf(process.env.RIG_TEST_POSTGRES)("alerts are made to match their causes after an outage", async () => {
  const [kept, lost] = [await create("human@host", "Kept"), await create("human@host", "Lost")];
  const before = await alertsOn(a);
  const sql = postgres(a.env.OPENRIG_DATABASE_URL, { max: 1 });
  await sql`delete from rigmesh.alerts where subject = ${lost}`;
  await sql`select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()`;
  await sql.end();
  await expect.poll(() => alertsOn(a)).toMatchObject([before[0], { subject: lost, since: before[1].since }]);
  for (const id of [kept, lost]) await answer(a, id, "decline");
});

test("a host that is down is an alert only while work waits for it, and its removal orphans that work", async () => {
  await b.kill();
  await expect.poll(async () => (await a.json(["host", "ls"]))[0].status).toBe("down");
  expect(await alertsOn(a)).toEqual([]);
  const { id } = await rig.send(`dev-one@far@${b.id}`, "hello");
  expect(await alertsOn(a)).toMatchObject([{ code: "host.down", subject: b.id, severity: "critical" }]);
  await a.json(["outbox", "cancel", id]);
  await cleared(a, {});

  const item = await create(`dev-one@far@${b.id}`, "Far away");
  expect(await answer(a, b.id, "retry")).toBe("host_unreachable");
  await b.start();
  await cleared(a, {});
  await arrival(b, "dev-one@far", "Far away");
  await b.kill();
  await alertOn(a, { code: "host.down" });
  await a.json(["host", "rm", b.id, "--force"]);
  await alertOn(a, { code: "item.orphaned", subject: item });
  await answer(a, item, "cancel");
  await a.json(["inbox", "dismiss", "--all"]);
});
