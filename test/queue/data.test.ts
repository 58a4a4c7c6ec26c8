import { afterAll, beforeAll, expect, test } from "vitest";
import { MessageRpc, QueueRpc } from "../../src/api/services.js";
import { arrival, upStubs } from "../support/seats.js";
import { puppet } from "../workers/support.js";
import { ONE, shop, TWO } from "./pair.js";

const nested = (depth) => "[".repeat(depth) + "]".repeat(depth);
let a;
let b;

beforeAll(async () => {
  [a, b] = await Promise.all([shop("a"), shop("b")]);
  await a.link(b);
});
afterAll(() => Promise.all([a?.destroy(), b?.destroy()]));

test("a result or a worker's body past the nesting limit is refused, here and from a peer", async () => {
  await a.create("deep", `${TWO}@b`);
  await expect(b.change("deep", "done", { resultJson: nested(257) })).rejects.toMatchObject({ code: "limit_exceeded" });
  await b.change("deep", "done", { resultJson: nested(256) });
  await a.reaches("deep", "done");

  await upStubs(b, "works", [puppet("plain"), { id: "typed", runtime: "terminal", input_schema: {} }]);
  const create = (host, seat, body) =>
    host.operator.call(QueueRpc.create, { destination: { seat, host: "b" }, body, waitMs: 30_000 });
  for (const host of [a, b]) {
    for (const seat of ["dev-plain@works", "dev-typed@works"])
      await expect(create(host, seat, nested(20_000))).rejects.toMatchObject({ code: "limit_exceeded" });
  }
  // Text that is no JSON, or that nothing reads as JSON, is only text.
  await create(a, "dev-typed@works", "[".repeat(20_000));
  await create(a, TWO, nested(20_000));
});

test("a long number keeps its digits in the copy and in the notice", async () => {
  const resultJson = '{"post": 1234567890123456789}';
  await a.create("long", `${TWO}@b`);
  await b.change("long", "done", { resultJson });
  expect(await arrival(a, ONE, "long is done")).toContain(resultJson);
  expect(await a.operator.call(QueueRpc.show, { id: "long" })).toMatchObject({ resultJson });
});

test("the node mints the id of a message, a broadcast, an item or a successor that has none", async () => {
  const { operator } = a;
  const twice = (method, request) => Promise.all([1, 2].map(() => operator.call(method, request)));
  const sent = await twice(MessageRpc.send, { target: { seat: ONE }, body: "hello" });
  const spread = await twice(MessageRpc.broadcast, { body: "hello" });
  const made = await twice(QueueRpc.create, { destination: { seat: TWO }, body: "work" });
  const { created } = await operator.call(QueueRpc.handoff, { id: made[0].item.qitemId, to: { seat: ONE } });
  const ids = [...sent, ...spread.flatMap(({ receipts }) => receipts)].map(({ id }) => id);
  expect(new Set([...ids, ...made.map(({ item }) => item.qitemId), created.qitemId, ""]).size).toBe(8);
});
