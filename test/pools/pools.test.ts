import { readFileSync } from "node:fs";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { MessageRpc } from "../../src/api/services.js";
import { chatHistory, listItems, postToChat, waitForChat } from "../support/calls.js";
import { arrival } from "../support/seats.js";
import { settled, startHosts, upRig } from "./support.js";

const POOL = "dev-impl@shop";
const [AT_HOME, AWAY] = ["dev-impl-1@shop", "dev-impl-2@shop"];
const PRIORITIES = ["critical", "urgent", "routine"];
let home;
let far;

beforeAll(async () => {
  [home, far] = await startHosts(["home", "far"]);
  await upRig(home, "shop", [{ id: "impl", replicas: 2, host: ["home", "far"] }]);
  await settled([home, far]);
});
afterAll(() => Promise.all([home?.destroy(), far?.destroy()]));

test("a replica on another host is nudged, reads the item, claims it with its file, and answers with one", async () => {
  await home.create("busy", POOL, { noNudge: true });
  await home.change(AT_HOME, "busy", "claim");
  await home.create("first", POOL, { attach: [home.write("task.md", "the task")] });
  await arrival(far, AWAY, "Queue handoff: first");
  expect(await far.show("first")).toMatchObject({ state: "pending", host: "home" });
  expect((await listItems(far.as(AWAY), { mine: true })).entries).toMatchObject([{ qitemId: "first" }]);

  const claimed = await far.change(AWAY, "first", "claim");
  expect(claimed).toMatchObject({ state: "in-progress", claimedBy: AWAY, host: "far", attempt: 1 });
  expect(readFileSync(claimed.attachments[0].path, "utf8")).toBe("the task");
  await expect(home.change(AT_HOME, "first", "claim")).rejects.toMatchObject({ code: "qitem_not_claimable" });
  expect((await home.create("first", POOL, { attach: [home.write("task.md", "the task")] })).item.host).toBe("far");
  expect((await listItems(home.as())).entries.map(({ qitemId }) => qitemId)).toEqual(["first", "busy"]);

  await far.json(["queue", "done", "first", "--attach", far.write("answer.md", "done"), "--source", AWAY]);
  await home.shows("first", { state: "done", claimedBy: AWAY });
  expect(readFileSync((await home.show("first")).attachments[1].path, "utf8")).toBe("done");
  await home.change(AT_HOME, "busy", "done");
});

test("a replica takes the more urgent, or else the older, of its own item and its pool's, and waits for either", async () => {
  await home.create("pooled-old", POOL);
  await far.create("own", AWAY);
  await home.create("pooled-new", POOL);
  await home.create("pooled-urgent", POOL, { priority: "urgent" });
  const taken = [];
  for (let count = 0; count < 4; count++) taken.push((await far.next(AWAY)).qitemId);
  expect(taken).toEqual(["pooled-urgent", "pooled-old", "own", "pooled-new"]);
  const [waited] = await Promise.all([
    far.next(AWAY, { waitMs: 30_000 }),
    home.create("late", POOL, { notBefore: "1s" }),
  ]);
  for (const id of [...taken, waited.qitemId]) await far.change(AWAY, id, "done");
});

test("whatever is asked on whichever host, the pool is one line and each item has one owner", async () => {
  const side = fc.constantFrom(0, 1);
  const step = fc.oneof(
    fc.record({ verb: fc.constant("create"), side, priority: fc.constantFrom(...PRIORITIES) }),
    { weight: 2, arbitrary: fc.record({ verb: fc.constant("next"), side }) },
    {
      weight: 3,
      arbitrary: fc.record({
        verb: fc.constantFrom("claim", "unclaim", "unclaim", "done", "cancel"),
        side,
        pick: fc.nat(5),
      }),
    },
  );
  let made = 0;
  const property = fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 20 }), async (steps) => {
    const sides = [
      [home, AT_HOME],
      [far, AWAY],
    ];
    const model = [];
    const begin = [0, 1].map((side) => ({ verb: "create", side, priority: "routine" }));
    for (const { verb, side, priority, pick } of [...begin, ...steps]) {
      const [host, seat] = sides[side];
      const item = model[pick % model.length];
      const pending = model.filter(({ state }) => state === "pending");
      if (verb === "create") {
        model.push({ id: `any-${++made}`, source: host, state: "pending", priority, attempt: 0 });
        await host.create(model.at(-1).id, POOL, { priority, noNudge: true });
      } else if (verb === "next") {
        const [first] = PRIORITIES.flatMap((wanted) => pending.filter((one) => one.priority === wanted));
        expect((await host.next(seat))?.qitemId).toBe(first?.id);
        if (first) Object.assign(first, { state: "in-progress", owner: seat, attempt: first.attempt + 1 });
      } else if (verb === "cancel") {
        if (item.state === "done" || item.state === "canceled") continue;
        await item.source.change(undefined, item.id, "update", { state: "canceled" });
        item.state = "canceled";
      } else {
        const holds = item.state === "in-progress" && item.owner === seat;
        const attempt = verb === "claim" ? undefined : item.attempt;
        const worked = await host.change(seat, item.id, verb, { attempt }).then(Boolean, () => false);
        expect(worked, `${verb} ${item.id}`).toBe(verb === "claim" ? item.state === "pending" : holds);
        if (worked && verb === "claim") Object.assign(item, { owner: seat, attempt: item.attempt + 1 });
        if (worked) item.state = { claim: "in-progress", unclaim: "pending", done: "done" }[verb];
      }
      await settled([home, far]);
    }
    for (const { id, state, owner, attempt, source } of model) {
      const where = state === "in-progress" ? { claimedBy: owner, host: owner === AWAY ? "far" : "home" } : {};
      for (const host of [home, far]) expect(await host.show(id)).toMatchObject({ state, attempt, ...where });
      if (state === "pending") await source.change(undefined, id, "update", { state: "canceled" });
    }
  });
  await fc.assert(property, { numRuns: Number(process.env.POOL_RUNS ?? 4), endOnFailure: true });
});

test("there is one chatroom, at the home", async () => {
  const waiting = waitForChat(far.as(), "shop", { after: 0 });
  const posted = await postToChat(far.as(AWAY), "shop", "from far");
  expect((await waiting).lines).toEqual([posted]);
  await postToChat(home.as(), "shop", "from home");
  for (const host of [home, far])
    expect((await chatHistory(host.as(), "shop")).lines.map(({ sender, body }) => `${sender} ${body}`)).toEqual([
      `${AWAY}@far from far`,
      "human@host@home from home",
    ]);
});

test("a replica that holds an item which its own host gave the pool is offered no other until it is free", async () => {
  const [pool, seat] = ["dev-impl@held", "dev-impl-1@held"];
  await upRig(home, "held", [{ id: "impl", replicas: 1, host: "far", supervise: { idle_after: "1h" } }]);
  await far.create("held-first", pool);
  await arrival(far, seat, "Queue handoff: held-first");
  await far.change(seat, "held-first", "claim");
  await settled([home, far]);
  await home.create("held-second", pool);
  await settled([home, far]);
  const offers = async () => (await far.as().call(MessageRpc.history, { seat, limit: 20 })).entries.length;
  expect(await offers()).toBe(1);
  await far.change(seat, "held-first", "done");
  await arrival(far, seat, "Queue handoff: held-second");
});
