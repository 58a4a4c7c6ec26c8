import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { LongNumber } from "../../src/base/json.js";
import { Lines } from "../../src/base/lines.js";
import { running } from "../seats/support.js";
import { itemTransitions } from "../support/calls.js";
import { arrival, as, received, startLoggingHost, upStubs } from "../support/seats.js";
import { library, puppet, seen } from "./support.js";

const [ONE, POOL, TYPED] = ["dev-one@shop", "dev-pool@shop", "dev-typed@shop"];
const SECRET = "a-secret-of-the-seat";
let host;
let rig;

const create = async (destination, body, more) => (await rig.queue.create({ destination, body, ...more })).item.qitemId;
const outcome = async (destination, body, more) => rig.queue.closed(await create(destination, body, more));
const verbs = async (id) => (await itemTransitions(host.client(), id)).map(({ verb }) => verb);
const inHand = (id, times = 1) => expect.poll(() => seen(host, id).length).toBe(times);
const pane = async (seat) => (await host.json(["capture", seat])).content;
const seatRow = async (seat) => (await host.json(["ps", "--nodes"])).find((row) => row.canonicalSessionName === seat);

beforeAll(async () => {
  host = await startLoggingHost({ database: "embedded" });
  rig = library(host);
  await upStubs(host, "shop", [
    puppet("one", { env: { API_KEY: SECRET } }),
    puppet("pool", { replicas: 2, heartbeat_sec: 2 }),
    puppet("typed", {
      env: { DB_PASSWORD: "postgres" },
      input_schema: { type: "object", required: ["plan"] },
      output_schema: { type: "object", properties: { db: { enum: ["postgres"] } } },
    }),
  ]);
});
afterAll(async () => {
  await rig?.close();
  await host?.destroy();
});

test("lines are whole however the stream is cut, and one that is too long is given once", () => {
  fc.assert(
    fc.property(fc.array(fc.string({ unit: fc.constantFrom("a", "é", "\n") })), (chunks) => {
      const got = [];
      const lines = new Lines(5, (line, cut) => got.push([line, cut]));
      for (const chunk of [...chunks, "\n"]) lines.write(chunk);
      const whole = chunks.join("").split("\n");
      expect(got).toEqual(whole.map((line) => [line.slice(0, 5), line.length > 5]));
    }),
  );
});

test("a worker gets its input as it was written, and its log is shown under the task, masked and inert", async () => {
  const text = await outcome(ONE, "plain\ntext");
  expect(text).toMatchObject({ state: "done", result: { task_id: text.qitemId, input: "plain\ntext" } });

  const log = ['{"id": 5}', "key $ \x1b[2J", '{"id": "another", "output": 1}'];
  const body = `{\n"n": 12345678901234567890,\n"log": ${JSON.stringify(log)}}`;
  const { qitemId, result } = await outcome(ONE, body, { taskId: "task-7" });
  expect(result.task_id).toBe("task-7");
  expect(seen(host, qitemId)[0].line).toContain("12345678901234567890");
  for (const line of ['{"id": 5}', "key *** ␛[2J", "Ignored"])
    await expect.poll(() => pane(ONE)).toContain(`[task-7] ${line}`);
  expect((await outcome(ONE, { output: [`key ${SECRET}`] })).result).toEqual(["key ***"]);
  expect((await outcome(ONE, { plan: ["long"] })).result).toStrictEqual(new LongNumber("12345678901234567890"));
  expect((await host.json(["logs", "--task", "task-7"])).map(({ text }) => text)).toContain("key *** \x1b[2J");
  expect(await host.refusal(["send", ONE, "hello"])).toMatchObject({ error: "seat_takes_no_messages" });
});

test("an error or an oversized answer fails the item at once, and the program stays up", async () => {
  const [failed, huge] = [await outcome(ONE, { plan: ["error"] }), await outcome(ONE, { plan: ["huge"] })];
  expect([failed, huge]).toMatchObject(Array(2).fill({ state: "failed", attempt: 1 }));
  const notes = await Promise.all([failed, huge].map(({ qitemId }) => itemTransitions(host.client(), qitemId)));
  expect(notes.map((history) => history.at(-1).note)).toEqual(["no such page", expect.stringContaining("1 MiB")]);
  expect(new Set(seen(host).map(({ pid }) => pid)).size).toBe(1);
});

test("an answer that is not JSON or not UTF-8 fails the item with that cause, and a byte order mark is no fault", async () => {
  for (const [step, cause] of Object.entries({ nan: "not JSON", latin1: "not UTF-8" })) {
    const item = await outcome(ONE, { plan: [step] });
    expect(item).toMatchObject({ state: "failed", attempt: 1 });
    expect((await itemTransitions(host.client(), item.qitemId)).at(-1).note).toContain(cause);
  }
  expect((await outcome(ONE, { plan: ["bom"] })).result).toBe("café 日本");
});

test("a result is checked against its schema before its secrets are masked", async () => {
  const item = await outcome(TYPED, { plan: ["echo"], output: { db: "postgres" } });
  expect(item).toMatchObject({ state: "done", attempt: 1, result: { db: "***" } });
});

test("items wait in order of priority, and the one in hand rides out the node's death", async () => {
  const held = await create(ONE, { gate: "gate-1", output: "kept" });
  await inHand(held);
  await expect.poll(async () => (await seatRow(ONE)).agentActivity.state).toBe("running");
  const ids = [];
  for (const priority of ["routine", "urgent", "routine", "critical"]) ids.push(await create(ONE, {}, { priority }));
  await host.kill();
  host.write("gate-1", "");
  await host.start();
  await rig.queue.closed(ids[2]);
  expect(await rig.queue.show(held)).toMatchObject({ state: "done", result: "kept", attempt: 1 });
  expect(
    seen(host)
      .slice(-5)
      .map(({ id }) => id),
  ).toEqual([held, ids[3], ids[1], ids[0], ids[2]]);
});

test("a hung or dead worker is restarted, its late answer does not count, and heartbeats keep a slow one", async () => {
  const slow = await create(POOL, { gate: "gate-2" });
  await inHand(slow);
  const item = await outcome(POOL, { plan: ["hang", "die", "echo"], output: "third" });
  expect(item).toMatchObject({ state: "done", result: "third", attempt: 3 });
  expect(await verbs(item.qitemId)).toEqual(["create", "claim", "retry", "claim", "retry", "claim", "done"]);
  const [hung] = seen(host, item.qitemId);
  expect([running(hung.pid), running(hung.child)]).toEqual([false, false]);
  host.write("gate-2", "");
  expect(await rig.queue.closed(slow)).toMatchObject({
    state: "done",
    attempt: 1,
    claimedBy: seen(host, slow)[0].seat,
  });
});

test("after three attempts an item fails and reaches the inbox, and reopening gives it three more", async () => {
  const { qitemId, ...item } = await outcome(POOL, { plan: ["die", "die", "die", "die", "echo"] }, { nudge: false });
  expect(item).toMatchObject({ state: "failed", closureReason: "out-of-attempts", attempt: 3 });
  expect((await host.rig(["inbox"])).stdout).toContain(`${qitemId} for ${POOL} failed after 3 attempts`);
  await host.json(["queue", "update", qitemId, "--reopen"]);
  expect(await rig.queue.closed(qitemId)).toMatchObject({ state: "done", attempt: 5 });
  expect(await (await fetch(`${host.url}/metrics`)).text()).toMatch(/rig_worker_attempts_total\{outcome="lost"\} 6\n/);
});

test("a body that breaks the input schema is refused, and a result that breaks the output schema is tried again", async () => {
  await expect(create(TYPED, {})).rejects.toMatchObject({
    code: "schema_mismatch",
    message: expect.stringContaining("input.plan is missing"),
  });
  expect(await outcome(TYPED, { plan: ["misfit", "echo"] })).toMatchObject({ state: "done", attempt: 2 });
  await expect.poll(() => pane(TYPED)).toContain("result must be object");
});

test("cancelling an item ends the work on it, and restarting a seat gives its item back", async () => {
  const canceled = await create(ONE, { gate: "never" });
  await inHand(canceled);
  await rig.queue.cancel(canceled);
  const next = await create(ONE, { gate: "gate-3" });
  await inHand(next);
  expect(running(seen(host, canceled)[0].pid)).toBe(false);
  await host.json(["restart", ONE]);
  await inHand(next, 2);
  host.write("gate-3", "");
  await rig.queue.closed(next);
  expect(await verbs(next)).toEqual(["create", "claim", "unclaim", "claim", "done"]);
});

test("workers share one supervisor, and one that floods its log while tmux is frozen holds up no other", async () => {
  const flood = { id: "flood", runtime: "worker", command: ["yes"] };
  await upStubs(host, "noisy", [flood, puppet("calm", { replicas: 2 })]);
  await expect.poll(() => pane("dev-flood@noisy")).toContain("y\ny");
  const tmux = Number(host.tmux("display-message", "-p", "#{pid}"));
  process.kill(tmux, "SIGSTOP");
  const item = await outcome("dev-calm@noisy", { log: ["a line"] }).finally(() => process.kill(tmux, "SIGCONT"));
  expect(item).toMatchObject({ state: "done", attempt: 1 });
  const [{ seat, parent }] = seen(host, item.qitemId);
  await expect.poll(() => pane(seat)).toContain("a line");
  expect(seen(host, (await outcome(ONE, {})).qitemId)[0].parent).toBe(parent);
  await host.json(["down", "noisy"]);
});

test("a worker whose pane is killed gives its item back, and one whose supervisor is killed is restarted", async () => {
  const id = await create(ONE, { gate: "gate-4" });
  await inHand(id);
  process.kill((await seatRow(ONE)).pid, "SIGKILL");
  await inHand(id, 2);
  host.write("gate-4", "");
  await rig.queue.closed(id);
  expect(await verbs(id)).toEqual(["create", "claim", "unclaim", "claim", "done"]);

  const [first, second] = seen(host, id);
  expect(running(first.pid)).toBe(false);
  const { pid } = await seatRow(ONE);
  process.kill(second.parent, "SIGKILL");
  await expect.poll(async () => (await seatRow(ONE)).pid).not.toBe(pid);
  expect(await outcome(ONE, {})).toMatchObject({ state: "done", attempt: 1 });
  expect(running(second.pid)).toBe(false);
});

test("a program that cannot start up does not use up its items, and the operator is told", async () => {
  await upStubs(host, "broken", [{ id: "main", runtime: "worker", command: ["sh", "-c", "exit 9"] }]);
  const id = await create("dev-main@broken", "work");
  await expect.poll(async () => (await host.rig(["inbox"])).stdout).toContain("exited with status 9");
  expect((await rig.queue.show(id)).attempt).toBeLessThan(2);
  await host.json(["down", "broken"]);
});

test("an item for a pool of agents nudges a free replica, or else the first to finish", async () => {
  const [pool, first, second] = ["dev-team@agents", "dev-team-1@agents", "dev-team-2@agents"];
  await upStubs(host, "agents", [{ id: "team", runtime: "stub", replicas: 2 }]);
  const ids = [];
  for (const seat of [first, second]) {
    ids.push(await create(pool, "work"));
    await arrival(host, seat, ids.at(-1));
    expect(await host.json(["queue", "next"], as(seat))).toMatchObject({ qitemId: ids.at(-1), claimedBy: seat });
  }
  const waiting = await create(pool, "more work");
  expect((await seatRow(first)).pendingWorkCount).toBe(1);
  await host.json(["queue", "done", ids[1]], as(second));
  await arrival(host, second, waiting);
  expect(received(host, first)).toHaveLength(1);
});

test("deep data fails only its own item: an answer fails it, and a body is refused", async () => {
  const { pid } = await seatRow(ONE);
  const refused = await outcome(ONE, { plan: ["deep"] });
  expect([refused.state, refused.attempt]).toEqual(["failed", 1]);
  expect((await itemTransitions(host.client(), refused.qitemId)).at(-1).note).toContain("nested over the limit");
  const body = "[".repeat(20_000) + "]".repeat(20_000);
  await expect(create(ONE, body)).rejects.toMatchObject({ code: "limit_exceeded" });
  expect((await seatRow(ONE)).pid).toBe(pid);
});
