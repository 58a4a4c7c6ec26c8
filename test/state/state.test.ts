import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { LIMITS } from "../../src/api/limits.js";
import { StateRpc } from "../../src/api/services.js";
import { getState, putState, putStateJson, readState } from "../support/calls.js";
import { DATABASES, Host } from "../support/host.js";

describe.each(DATABASES)("rig state on the %s database", (database) => {
  let host;
  let peer;
  let client;
  const put = (...args) => host.json(["state", "put", ...args]);

  beforeAll(async () => {
    [host, peer] = await Promise.all([Host.start({ database }), Host.start()]);
    await peer.link(host);
    client = host.client({ batch: true });
  });
  afterAll(() => Promise.all([host.destroy(), peer.destroy()]));

  test("the node refuses a payload that is nested too deep, whatever client sends it", async () => {
    const nested = (depth) => ({
      writeId: `d${depth}`,
      taskId: "nested",
      key: "k",
      payloadJson: "[".repeat(depth) + "]".repeat(depth),
    });
    await client.call(StateRpc.put, nested(LIMITS.dataNesting));
    await expect(client.call(StateRpc.put, nested(LIMITS.dataNesting + 1))).rejects.toMatchObject({
      code: "limit_exceeded",
    });
  });

  test("a write appends a version, and every version stays readable", async () => {
    await put("T", "fetch", "--payload", '{"n":1}');
    await put("T", "fetch", "--payload", "null");
    const record = await put("T", "sum", "--payload", '"x"', "--depends-on", "fetch,other");
    expect(record).toEqual({
      task_id: "T",
      agent_id: "sum",
      version: 1,
      timestamp: expect.stringMatching(/^\d{4}-.*Z$/),
      payload: "x",
      dependencies: ["fetch", "other"],
      author: `human@host@${host.id}`,
    });
    expect(await host.json(["state", "get", "T"])).toMatchObject([{ agent_id: "fetch", version: 2 }, record]);
    expect((await host.json(["state", "get", "T", "fetch", "--version", "1"])).payload).toEqual({ n: 1 });
    expect((await host.json(["state", "history", "T", "fetch"])).map((each) => each.payload)).toEqual([{ n: 1 }, null]);
  });

  test("a payload comes back as it was written", async () => {
    const payload = '{"z":12345678901234567890,"1":1.10,"a":"\\u0000\\ud800 é"}';
    const file = host.write("payload.json", `\ufeff${payload.replaceAll(',"', ',\r\n  "')}\r\n`);
    await put("exact", "k", "--payload-file", file);
    expect((await host.rig(["state", "get", "exact", "k"])).stdout).toContain(`"payload":${payload}}\n`);
  });

  test("names that resemble each other stay apart", async () => {
    const name = fc.string({
      unit: fc.constantFrom("a", '"', "\\", ":", "0", " ", "%", "😀"),
      minLength: 1,
      maxLength: 3,
    });
    const pairs = fc.sample(fc.tuple(name, name), 300);
    await Promise.all(pairs.map(([task, key]) => putState(client, task, key, [task, key])));
    for (const task of new Set(pairs.map(([task]) => task))) {
      const found = await readState(client, task, { history: true });
      const written = pairs.filter(([other]) => other === task).map((pair) => JSON.stringify(pair));
      expect(found.map(({ payloadJson }) => payloadJson).sort()).toEqual(written.sort());
    }
  });

  test("of racing conditional writes from two hosts exactly one wins", async () => {
    const remote = peer.client({ batch: true });
    for (const condition of [{ ifAbsent: true }, { ifVersion: 1 }]) {
      const outcomes = await Promise.allSettled(
        Array.from({ length: 20 }, (_, n) =>
          putState(n % 2 ? client : remote, "race", "k", n, { ...condition, host: host.id }),
        ),
      );
      expect(outcomes.flatMap(({ reason }) => reason?.code ?? [])).toEqual(Array(19).fill("state_conflict"));
    }
    expect(await host.refusal(["state", "put", "race", "k", "--payload", "1", "--if-absent"])).toMatchObject({
      error: "state_conflict",
      currentVersion: 2,
    });
  });

  test("a repeated call writes once", async () => {
    const request = { writeId: "once", taskId: "repeat", key: "k", payloadJson: "1", ifVersion: 0 };
    const answers = await Promise.all([client.call(StateRpc.put, request), client.call(StateRpc.put, request)]);
    expect([...answers, await client.call(StateRpc.put, request)].map(({ version }) => version)).toEqual([1, 1, 1]);
  });

  test("long listings are paged, with nothing lost or repeated", async () => {
    const numbers = Array.from({ length: 1200 }, (_, n) => n);
    await Promise.all(numbers.flatMap((n) => [putState(client, "deep", "k", n), putState(client, "wide", `k${n}`, n)]));
    const history = await readState(client, "deep", { key: "k", history: true });
    expect(history.map(({ version, payloadJson }) => [version, payloadJson])).toEqual(
      numbers.map((n) => [n + 1, `${n}`]),
    );
    expect((await readState(client, "wide")).map(({ key }) => key).sort()).toEqual(numbers.map((n) => `k${n}`).sort());
  });

  test("the largest payload crosses a link both ways, and a larger one is refused", async () => {
    const [remote, there] = [peer.client(), { host: host.id }];
    const largest = JSON.stringify("x".repeat(LIMITS.payloadBytes - 2));
    await putStateJson(remote, "big", "a", largest, there);
    await putState(remote, "big", "b", 1, there);
    const [first, second] = await readState(remote, "big", there);
    expect([first.payloadJson === largest, second.author]).toEqual([true, `human@host@${peer.id}`]);
    await expect(putStateJson(remote, "big", "a", `${largest} `)).rejects.toMatchObject({ code: "limit_exceeded" });
  });

  test("an expired task is in the archive at once, and its versions are not used again", async () => {
    await putState(client, "lease", "other", "é\0");
    await put("lease", "k", "--payload", "1", "--ttl", "1s");
    await expect.poll(() => getState(client, "lease", "k").catch((error) => error.fields.archived)).toBe(true);
    expect(await host.json(["state", "get", "lease", "--archived"])).toMatchObject([
      { payload: 1 },
      { payload: "é\0" },
    ]);
    expect((await put("lease", "k", "--payload", "2", "--if-absent")).version).toBe(2);
    expect(await host.json(["state", "get", "lease"])).toMatchObject([{ payload: 2 }]);
  });

  test.each([
    [["put", "bad", "k", "--payload", "ready"], "invalid_argument"],
    [["put", "bad", "k"], "invalid_argument"],
    [["put", "bad", "", "--payload", "1"], "invalid_argument"],
    [["put", "bad", "k", "--payload", "1", "--ttl", "7"], "invalid_argument"],
    [["put", "bad", "k", "--payload", "1", "--if-version", "4294967296"], "invalid_argument"],
    [["get", "bad", "--version", "1"], "invalid_argument"],
    [["get", "bad"], "state_not_found"],
  ])("%j is refused", async (args, error) => {
    expect(await host.refusal(["state", ...args])).toMatchObject({ error });
  });
});
