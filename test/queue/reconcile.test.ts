import { afterAll, beforeAll, expect, test } from "vitest";
import { OutboxRpc } from "../../src/api/services.js";
import { tablesOf } from "../faults/observe.js";
import { arrival, received } from "../support/seats.js";
import { agree, ONE, shop, TWO } from "./pair.js";

const [AT_A, AT_B] = [`${TWO}@a`, `${TWO}@b`];
let a;
let b;

const outbox = async (host) =>
  Object.fromEntries((await host.operator.call(OutboxRpc.list, {})).entries.map(({ id, status }) => [id, status]));
const told = (host, ...words) =>
  expect.poll(() => received(host, ONE).some((text) => words.every((word) => text.includes(word)))).toBe(true);

beforeAll(async () => {
  [a, b] = await Promise.all([shop("a"), shop("b")]);
  await a.link(b);
});
afterAll(() => Promise.all([a?.destroy(), b?.destroy()]));

test("what waits for an absent source is linear in the notes, and its copy gets them all", async () => {
  await a.create("noted", AT_B);
  await a.stop();
  for (let count = 0; count < 50; count++) await b.change("noted", "update", { note: `${count}`.padEnd(8000, ".") });
  await b.change("noted", "done");
  const { outbox } = await tablesOf(b, ["outbox"]);
  expect(outbox.reduce((bytes, { size }) => bytes + size, 0)).toBeLessThan(50 * 9000);
  await a.start();
  await agree(a, b, "noted");
});

test("the item's host removes the source's and adds it again: the copy follows, and the run goes on", async () => {
  const run = await a.ask(AT_B);
  const asked = await b.take();
  await b.json(["host", "rm", "a"]);
  await b.change(asked, "done", { resultJson: "7" });
  await b.link(a);
  expect((await run.end()).outputs).toEqual({ answer: 7 });
  await agree(a, b, asked);
});

test("the source's host removes the other and adds it again: what it decided meanwhile holds, and the rest goes on", async () => {
  for (const id of ["left", "canceled", "reassigned"]) await a.create(id, AT_B);
  await b.json(["down", "shop"]);
  expect(await a.send("waiting", ONE, "b")).toMatchObject({ status: "held" });
  await a.json(["host", "rm", "b", "--force"]);
  expect(await outbox(a)).toMatchObject({ waiting: "unconfirmed" });
  await a.cancel("canceled");
  await a.handOff("reassigned", ONE, a.operator);
  for (const id of ["canceled", "reassigned"]) await b.change(id, "claim");

  await a.link(b);
  for (const id of ["canceled", "reassigned"]) await b.reaches(id, "canceled");
  await agree(a, b, "left", "canceled");
  expect([(await a.show("left")).state, (await a.show("reassigned")).state]).toEqual(["pending", "handed-off"]);
  await expect.poll(() => outbox(a)).toMatchObject({ waiting: "held" });
  await b.json(["up", "shop"]);
  await expect.poll(() => outbox(a)).toEqual({});
  expect(await a.cancel("left")).toMatchObject({ state: "canceled" });
});

test("the item's host is restored: ended work stays ended, and the source is told what was lost", async () => {
  for (const id of ["finished", "dropped", "claimed"]) await a.create(id, AT_B);
  await b.json(["down", "shop"]);
  await a.send("read-since", ONE, "b");
  await b.json(["backup", "old.gz"]);
  await b.json(["up", "shop"]);
  await expect.poll(() => outbox(a)).toEqual({});
  await b.json(["down", "shop"]);
  await a.send("never-read", ONE, "b");
  await b.change("finished", "done", { resultJson: "[1]" });
  await a.cancel("dropped");
  await b.change("claimed", "claim");
  await a.create("newer", AT_B);
  await a.create("passed-on", TWO);
  await a.handOff("passed-on", AT_B);
  const run = await a.ask(AT_B);
  await a.drained();
  await b.drained();

  await b.json(["backup", "restore", "old.gz"]);
  await b.start();
  await b.reaches("finished", "done");
  await b.reaches("dropped", "canceled");
  await a.reaches("claimed", "pending");
  await agree(a, b, "finished", "dropped", "claimed");
  expect((await b.show("finished")).result).toEqual([1]);
  await told(a, "was lost", "newer");
  expect(await a.show("newer")).toMatchObject({ state: "failed", closureReason: "lost" });
  await a.reaches("passed-on", "pending");
  expect(await run.end()).toMatchObject({ status: "failed", error: expect.stringContaining("older backup") });
  expect(await arrival(a, ONE, "never-read")).toContain("may not have been delivered");
  await expect.poll(async () => (await outbox(b))["read-since"]).toBeUndefined();
});

test("the source's host is restored: it gets back its copies, and work that it handed off keeps one owner", async () => {
  await a.create("ended-since", AT_B);
  await a.json(["backup", "old.gz"]);
  await b.change("ended-since", "done");
  await a.create("forgotten", AT_B);
  const successor = await a.handOff("passed-on", AT_B);
  await b.create("from-b", AT_A);
  await a.drained();
  await b.drained();

  await a.json(["backup", "restore", "old.gz"]);
  await a.start();
  await agree(a, b, "ended-since", "forgotten", successor);
  await a.reaches("passed-on", "handed-off");
  await b.reaches("from-b", "failed");
  expect(await a.cancel("forgotten")).toMatchObject({ state: "canceled" });
});

test("a host is set up anew under its name: its items are lost, and it learns of those it had sent", async () => {
  await a.create("wiped", AT_B);
  await b.create("outlives", AT_A);
  await b.destroy();
  b = await shop("b");
  await a.json(["host", "rm", "b"]);
  await a.link(b);
  await a.reaches("wiped", "failed");
  await told(a, "was lost", "wiped");
  await agree(b, a, "outlives");
});
