import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { HEARTBEAT_MS } from "../../src/features/hosts/wire.js";
import { side, until } from "./support.js";

// Only the heartbeat uses an interval, so these tests decide when it beats.
beforeEach(() => vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] }));
afterEach(() => vi.useRealTimers());

/** `a` dials `b`, which has no address for `a`. */
async function linked() {
  const [a, b] = await Promise.all([side("a"), side("b")]);
  await b.learn(a, null);
  await a.learn(b, b.proxy.url);
  await Promise.all([a.becomes("up"), b.becomes("up")]);
  await until(() => a.link().rttMs && b.link().rttMs);
  return [a, b];
}

test("connecting becomes up, and records go both ways over the one stream", async () => {
  const [a, b] = await linked();
  await Promise.all([a.post("1", "2"), b.post("3")]);
  await until(() => a.settled.length === 2 && b.settled.length === 1);
  expect([b.received, a.received]).toEqual([["1", "2"], ["3"]]);
  expect([...a.link().seats]).toEqual(["seat@b"]);
  expect([a.proxy.accepted, b.proxy.accepted]).toEqual([0, 1]);
});

test("connecting becomes down when the first dial fails, and up when a later one works", async () => {
  const [a, b] = await Promise.all([side("a"), side("b")]);
  b.proxy.cut();
  await Promise.all([b.learn(a, null), a.learn(b, b.proxy.url)]);
  await a.becomes("down");
  expect(a.link().problem.code).toBe("host_unreachable");
  const [seq] = await a.post("waiting");
  expect(a.link().mayHaveWritten(seq)).toBe(false);
  b.proxy.heal();
  await until(() => a.settled.length === 1);
  expect(a.link()).toMatchObject({ state: "up", problem: undefined });
  expect(await a.history()).toEqual(["host.up"]);
});

test("a peer with no address that does not dial in becomes down", async () => {
  const [a, b] = await Promise.all([side("a"), side("b")]);
  await a.learn(b, null);
  expect(a.link().state).toBe("connecting");
  await a.becomes("down");
  expect(a.link().problem.message).toContain("has not dialed in");
});

test("a host that does not know our key, or has another key, never comes up", async () => {
  const [a, b, c] = await Promise.all([side("a"), side("b"), side("c")]);
  await Promise.all([a.learn(b, b.proxy.url), c.learn(a, b.proxy.url)]);
  await Promise.all([a.becomes("down"), c.becomes("down")]);
  expect(a.link().problem.code).toBe("unauthorized");
  expect(c.link().problem.message).toContain("another key");
});

test("a dial that is replaced does not hide the outcome of the next", async () => {
  const [a, b] = await Promise.all([side("a"), side("b")]);
  b.proxy.blackHole();
  await a.learn(b, b.proxy.url);
  await until(() => b.proxy.accepted > 0);
  a.link().redial();
  const reached = a.link().reach(60_000);
  b.proxy.heal();
  expect([await reached, a.link().problem.code]).toEqual([false, "unauthorized"]);
});

test("up becomes down when the stream breaks, which fails the calls on it, and then up again", async () => {
  const [a, b] = await linked();
  const call = a.link().call({ path: "/never", request: Buffer.alloc(0) }, new AbortController().signal);
  b.proxy.cut();
  await expect(call).rejects.toMatchObject({ code: "host_unreachable" });
  await Promise.all([a.becomes("down"), b.becomes("down")]);
  b.proxy.heal();
  await until(async () => (await a.history()).length === 3);
  expect(await a.history()).toEqual(["host.up", "host.down", "host.up"]);
});

test("both ends give up a silent link within 15 s of heartbeats, and keep one that answers", async () => {
  const [a, b] = await linked();
  for (let beat = 0; beat < 10; beat++) {
    vi.advanceTimersByTime(HEARTBEAT_MS);
    await a.post("alive");
    await until(() => a.settled.length > beat);
  }
  expect(await a.history()).toEqual(["host.up"]);
  b.proxy.blackHole();
  await a.post("in the hole");
  vi.advanceTimersByTime(15_000);
  await Promise.all([a.becomes("down"), b.becomes("down")]);
  for (const end of [a, b]) expect(end.link().problem.message).toContain("stopped answering");
  b.proxy.heal();
  await until(() => a.settled.length === 11);
  expect(b.received.at(-1)).toBe("in the hole");
});

test.each(["a's dial lands first", "b's dial lands first", "both land at once"])(
  "crossed dials end as the one stream that the lower id dialed, and break neither the link nor a call: %s",
  async (race) => {
    let answer;
    const answered = new Promise((resolve) => (answer = resolve));
    const [a, b] = await Promise.all(["a", "b"].map((id) => side(id, () => answered)));
    // A connection is checked against the keys that were pinned when it came in, so none may come before both are.
    for (const { proxy } of [a, b]) proxy.cut();
    await Promise.all([a.learn(b, b.proxy.url), b.learn(a, a.proxy.url)]);
    for (const { proxy } of [a, b]) proxy.blackHole();
    await Promise.all([a.post("from a"), b.post("from b")]);
    await until(() => a.proxy.accepted > 0 && b.proxy.accepted > 0);
    const [first, second] = race.startsWith("a's") ? [b, a] : [a, b];
    first.proxy.heal();
    if (race.startsWith("both")) second.proxy.heal();
    await Promise.all([a.becomes("up"), b.becomes("up")]);
    const invocation = { path: "/slow", request: Buffer.alloc(0) };
    const calls = Promise.all([a, b].map((end) => end.link().call(invocation, new AbortController().signal)));
    second.proxy.heal();

    await until(() => a.link().path.url && !b.link().path.url);
    answer(Buffer.from("done"));
    expect((await calls).map(String)).toEqual(["done", "done"]);
    await until(async () => {
      vi.advanceTimersByTime(1000);
      await Promise.all([a, b].map((end) => end.link().call(invocation, new AbortController().signal)));
      return a.proxy.connections === 0 && b.proxy.connections === 1;
    });
    const dials = b.proxy.accepted;
    await Promise.all([a.post("last"), b.post("last")]);
    await until(() => a.settled.length === 2 && b.settled.length === 2);
    expect([...new Set(a.received), ...new Set(b.received)]).toEqual(["from b", "last", "from a", "last"]);
    expect([a.link().state, b.link().state, b.proxy.accepted]).toEqual(["up", "up", dials]);
    expect([await a.history(), await b.history()]).toEqual([["host.up"], ["host.up"]]);
  },
);

test("a batch whose ack is lost is sent again, and settled once", async () => {
  const [a, b] = await linked();
  b.proxy.dropAnswers();
  const [seq] = await a.post("twice");
  await until(() => b.received.length === 1);
  b.proxy.cut();
  await a.becomes("down");
  expect(a.link().mayHaveWritten(seq)).toBe(true);
  b.proxy.heal();
  await until(() => a.mesh.outbox.backlog("b") === 0);
  expect([b.received, a.settled]).toEqual([["twice", "twice"], ["accepted"]]);
});

test("a record that breaks its handler is refused alone", async () => {
  const [a, b] = await linked();
  await a.post("1", "poison", "2");
  await until(() => a.settled.length === 3);
  expect([b.received, a.settled]).toEqual([
    ["1", "2"],
    ["accepted", "refused", "accepted"],
  ]);
});

test("a batch from a stream that has ended is not stored behind those of the next", async () => {
  const [a, b] = await linked();
  // b gets an ack and then a batch while its database is stalled, so the batch waits for the ack's commit.
  const stalled = ({ store }) => new Promise((held) => store.exclusive(() => new Promise((release) => held(release))));
  const drained = async () => {
    const { rttMs } = a.link();
    vi.advanceTimersByTime(HEARTBEAT_MS);
    await until(() => a.link().rttMs !== rttMs);
  };
  const resumeA = await stalled(a);
  const [posted] = await b.post("from b");
  await until(() => b.mesh.outbox.holds(b.store.db, posted));
  await drained();
  const resumeB = await stalled(b);
  resumeA();
  await until(() => a.received.length === 1);
  const [seq] = await a.post("taken back");
  await drained();
  await drained();

  b.proxy.cut();
  await b.becomes("down");
  await a.store.write((tx) => a.mesh.outbox.remove(tx, "b", [seq]));
  await a.post("the word that it is taken back");
  b.proxy.heal();
  await Promise.all([a.becomes("up"), b.becomes("up")]);
  await drained();
  await drained();
  resumeB();
  await until(() => a.settled.length === 1);
  await b.store.write(() => {});
  expect(b.received.at(-1)).toBe("the word that it is taken back");
});
