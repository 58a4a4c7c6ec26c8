import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { alertOn, alertsOn, answer, cleared } from "../alerts/support.js";
import { changeItem, createItem, itemTransitions, nextItems } from "../support/calls.js";
import { arrival, received, upStubs } from "../support/seats.js";
import { githubHeaders } from "../triggers/support.js";
import { buildRelease, RELEASE_IS_KNOWN } from "../upgrade/release.js";
import { agree, ONE, shop, TWO } from "./pair.js";

const HOUR = 3_600_000;
let a;
let b;

/** From ONE on a, to TWO unless `more` says otherwise. */
const create = async (id, more) =>
  (await createItem(a.client({ seat: ONE }), { id, destination: TWO, body: `work on ${id}`, ...more })).item;
const refusal = (promise) =>
  promise.then(
    () => "accepted",
    ({ code, message }) => `${code}: ${message}`,
  );

beforeAll(async () => {
  [a, b] = await Promise.all([shop("a"), shop("b")]);
  await a.link(b);
});
afterAll(() => Promise.all([a?.destroy(), b?.destroy()]));

test("more items than one commit unblocks all go on when their blocker closes", async () => {
  await create("dam", { nudge: false });
  const operator = a.client({ batch: true });
  const ids = Array.from({ length: 130 }, (_, index) => `behind-dam-${index}`);
  await Promise.all(ids.map((id) => createItem(operator, { id, destination: TWO, body: "x", nudge: false })));
  await Promise.all(ids.map((id) => changeItem(operator, id, { verb: "block", blockedOn: "dam" })));
  await changeItem(operator, "dam", { verb: "done" });
  const verbs = async (id) => (await itemTransitions(operator, id)).map(({ verb, note }) => note ?? verb).join();
  await expect
    .poll(async () => new Set(await Promise.all(ids.map(verbs))))
    .toEqual(new Set(["create,block,dam is done."]));
  await Promise.all(ids.map((id) => changeItem(operator, id, { verb: "done" })));
});

test("an item waits for all that it comes after, through a handoff, and is nudged only then", async () => {
  await Promise.all([create("first"), create("second")]);
  const made = await a.json([
    "queue",
    "create",
    "--id",
    "last",
    "--destination",
    ONE,
    "--body",
    "x",
    "--after",
    "first,second",
  ]);
  expect(made).toMatchObject({ state: "blocked", blockedOn: "its turn", after: ["first", "second"] });
  const one = a.client({ seat: ONE });
  expect(await nextItems(one)).toEqual([]);
  for (const change of [
    { verb: "claim" },
    { verb: "done" },
    { verb: "resolve" },
    { verb: "block", blockedOn: "external:x" },
  ])
    expect(await refusal(changeItem(one, "last", change))).toMatch(/^qitem_not_claimable/);

  await a.change("first", "done");
  const successor = await a.handOff("second", TWO);
  expect((await a.show("last")).progress).toMatchObject({ state: "waiting", reason: "it waits for second to be done" });
  await arrival(a, ONE, "second is handed-off");
  expect(received(a, ONE).join()).not.toContain("Queue handoff: last");
  await a.change(successor, "done");
  expect((await a.show("last")).state).toBe("pending");
  await arrival(a, ONE, "Queue handoff: last");
  expect(await create("at-once", { after: ["first"] })).toMatchObject({ state: "pending" });
});

test("a failure runs down the chain and tells the source; a cycle or an unknown item is refused", async () => {
  await create("root");
  await Promise.all(Array.from({ length: 30 }, (_, n) => create(`leaf-${n}`, { after: ["root"] })));
  await create("tip", { after: ["leaf-29"] });
  expect(await refusal(create("self", { after: ["self"] }))).toContain("cycle");
  expect(await refusal(create("root", { after: ["tip"] }))).toContain("cycle");
  expect(await refusal(a.change("root", "block", { blockedOn: "tip" }))).toContain("cycle");
  expect(await refusal(create("lost", { after: ["nothing"] }))).toMatch(/^qitem_not_found/);
  expect(await refusal(create("odd", { notBefore: "tomorrow" }))).toMatch(/^invalid_argument/);

  await a.change("root", "update", { state: "failed", note: "No disk" });
  expect(await arrival(a, ONE, "tip is failed")).toContain("It was to come after leaf-29");
  expect(await a.show("leaf-0")).toMatchObject({ state: "failed", closureReason: "prerequisite-failed" });
  expect(await refusal(create("late", { after: ["root"] }))).toContain("No disk");
  expect(await create("tip", { after: ["leaf-29"] })).toMatchObject({ state: "failed" });
});

test("across hosts, times and chains go on while the source is away, and an owner is woken once", async () => {
  const there = { destination: `${TWO}@b` };
  await Promise.all([create("here"), create("here-2"), create("far", there)]);
  await create("after-far", { ...there, after: ["far"] });
  await create("after-both", { ...there, after: ["far", "here"] });
  await create("doomed", { ...there, after: ["here-2"] });
  await create("back", { after: ["far"] });
  await create("timed", { ...there, notBefore: "1h" });
  await create("expiring", { ...there, notBefore: "9h", expiresAt: new Date(Date.now() + HOUR).toISOString() });
  await create("paused", { destination: `${ONE}@b` });
  await create("asking", { destination: `${ONE}@b` });
  await b.json(["queue", "block", "paused", "--wake-after", "1h"]);
  await b.json(["queue", "block", "asking", "--on", "human@host", "--wake-after", "1h"]);
  await agree(a, b, "paused");
  await Promise.all([a.stop(), b.kill()]);
  b.shiftClock(0);
  await b.start();

  await b.change("far", "done");
  const states = (...ids) => Promise.all(ids.map(async (id) => (await b.show(id)).state));
  expect(await states("after-far", "after-both", "timed", "paused")).toEqual([
    "pending",
    "blocked",
    "blocked",
    "blocked",
  ]);
  b.shiftClock(2 * HOUR);
  await expect
    .poll(() => states("timed", "expiring", "paused", "asking"))
    .toEqual(["pending", "canceled", "pending", "blocked"]);
  await arrival(b, ONE, "paused is no longer blocked");
  await arrival(b, ONE, "asking again. It is still blocked on human@host");
  expect((await b.steps("asking")).map(({ verb }) => verb)).toEqual(["create", "block", "wake"]);
  expect((await b.show("asking")).wakeAt).toBeUndefined();

  await a.start();
  await a.reaches("back", "pending");
  await a.change("here", "done");
  await a.cancel("here-2");
  await a.reaches("after-both", "pending");
  await a.reaches("doomed", "failed");
});

test("an operator's handoff keeps the wait, also if the other host refuses it", async () => {
  await create("gate");
  await create("moved", { after: ["gate"] });
  await expect(a.handOff("moved", ONE)).rejects.toThrow("waits its turn");
  await expect(a.handOff("moved", "dev-none@shop@b", a.operator)).rejects.toThrow("no seat");
  await a.reaches("moved", "blocked");
  const successor = await a.handOff("moved", `${TWO}@b`, a.operator);
  await b.reaches(successor, "blocked");
  await a.change("gate", "done");
  await b.reaches(successor, "pending");
});

test.skipIf(!RELEASE_IS_KNOWN)(
  "a peer on the release refuses an item that waits, and so never hands it out early",
  async () => {
    const old = await shop("old", { program: join(await buildRelease(), "dist", "bin", "rig.cjs") });
    try {
      await a.link(old);
      expect(await refusal(create("early", { destination: `${TWO}@old`, notBefore: "1h", waitMs: 30_000 }))).toMatch(
        /^protocol_mismatch/,
      );
      expect(await refusal(old.show("early"))).toMatch(/^qitem_not_found/);
    } finally {
      await old.destroy();
    }
  },
  600_000,
);

test("schedules and triggers send items to another host, and one that it refuses raises their alert and no mail", async () => {
  const secret = "a-made-up-secret";
  const schedules = [{ id: "late", every: "1s", to: "dev-late@annex@b", body: "Sweep" }];
  const triggers = [
    { id: "good", secret, to: `${TWO}@b`, body: "Review {{ event.n }}" },
    { id: "bad", secret, to: "dev-none@shop@b", body: "Review" },
  ];
  const post = async (id, body = '{"n":7}') =>
    (await fetch(`${a.url}/hooks/jobs/${id}`, { method: "POST", body, headers: githubHeaders(secret, body) })).json();
  const mail = await alertsOn(a, { code: "mail" });
  await a.json(["up", a.write("jobs/rig.yaml", JSON.stringify({ name: "jobs", schedules, triggers }))]);
  const [{ id }] = await Promise.all([post("good"), post("bad")]);
  await b.reaches(id, "pending");
  expect(await b.show(id)).toMatchObject({
    body: expect.stringMatching(/Review 7$/),
    tags: expect.arrayContaining(["from-outside", "trigger:good"]),
  });
  await b.change(id, "done");
  await a.reaches(id, "done");
  expect((await alertOn(a, { code: "trigger.failed" })).subject).toBe("jobs/bad");

  const failed = await alertOn(a, { code: "schedule.failed", subject: "jobs/late" });
  await expect.poll(async () => (await a.json(["events", "--kind", "schedule.failed"])).length).toBeGreaterThan(1);
  expect(await alertsOn(a, { code: "schedule.failed" })).toEqual([failed]);
  expect(await alertsOn(a, { code: "mail" })).toEqual(mail);
  await upStubs(b, "annex", [{ id: "late", runtime: "terminal" }]);
  await nextItems(b.client({ seat: "dev-late@annex" }), { waitMs: 30_000 });
  await cleared(a, { code: "schedule.failed" });
  await a.json(["down", "jobs"]);
});

test("an item that waits for word from a removed host is in an alert, and can be reassigned", async () => {
  await Promise.all([create("unheard"), create("passed", { destination: `${TWO}@b` })]);
  await create("left-there", { destination: `${TWO}@b`, after: ["unheard"], notBefore: "30d" });
  await create("left-here", { after: ["passed"] });
  await b.reaches("left-there", "blocked");
  await b.handOff("passed", ONE);
  await a.reaches("passed", "handed-off");
  await a.json(["host", "rm", "b", "--force"]);
  // b has sent nothing, and only sees that the link is down.
  await alertOn(b, { code: "host.down", subject: "a" });
  await b.json(["host", "rm", "a", "--force"]);
  for (const [host, subject, state] of [
    [a, "left-here", "pending"],
    [a, "left-there", "blocked"],
    [b, "left-there", "blocked"],
  ]) {
    const [alert] = await alertsOn(host, { code: "item.orphaned", subject });
    await answer(host, alert.id, "reassign", ONE);
    expect(await alertsOn(host, { subject })).toEqual([]);
    const all = await host.json(["queue", "list", "-a", "-A", "--limit", "200"]);
    expect(all.find(({ handedOffFrom }) => handedOffFrom === subject)).toMatchObject({ state });
  }
});
