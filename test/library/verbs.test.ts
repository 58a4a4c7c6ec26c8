import { afterAll, beforeAll, expect, test } from "vitest";
import { connect, LongNumber, stringifyJson } from "../../src/clients/library/library.js";
import { rigFile } from "../seats/support.js";
import { Host } from "../support/host.js";

const SEAT = "dev-sh@shop";
let host;
let peer;
let rig;

beforeAll(async () => {
  [host, peer] = await Promise.all([Host.start(), Host.start()]);
  rig = connect({ env: host.env });
  await rig.host.add({ url: peer.url, token: peer.env.OPENRIG_AUTH_BEARER_TOKEN });
  await rig.up(host.write("rig.yaml", rigFile("shop", [{ id: "sh", runtime: "terminal" }])));
});
afterAll(async () => {
  await rig?.close();
  await Promise.all([host?.destroy(), peer?.destroy()]);
});

test("a bigint or a LongNumber goes in as a number, and comes out with its digits", async () => {
  const post = 1234567890123456789n;
  const worker = await rig.work(SEAT, ({ input }) => ({ same: input.post, next: BigInt(input.post.digits) + 1n }));
  const { item } = await rig.queue.create({ destination: SEAT, body: { post } });
  const { result } = await rig.queue.closed(item.qitemId);
  await worker.stop();
  expect(result.same).toBeInstanceOf(LongNumber);
  expect(stringifyJson(result)).toBe(`{"same":${post},"next":${post + 1n}}`);
  await rig.state.put("T", "k", result);
  expect((await rig.state.get("T", "k")).payload).toEqual(result);
});

test("data that is too deep or circular, and an option of the wrong type, are refused by name", async () => {
  let deep = [];
  for (let level = 0; level < 20_000; level++) deep = [deep];
  const circular = {};
  circular.self = circular;
  const calls = [
    rig.queue.create({ destination: SEAT, body: deep }),
    rig.queue.done("any", { result: deep }),
    rig.state.put("T", "deep", deep),
    rig.runs.start({ file: "any.yaml", input: { deep } }),
    rig.state.put("T", "circular", circular),
    rig.queue.list({ limit: "5" }),
    rig.queue.block("any"),
  ];
  expect(await Promise.all(calls.map((call) => call.catch(({ code }) => code)))).toEqual([
    ...Array(4).fill("limit_exceeded"),
    ...Array(3).fill("invalid_argument"),
  ]);
});

test("`host` and `source` count in either object, and a list's `source` stays a filter", async () => {
  await rig.state.put("there", "k", 1, { host: peer.id });
  await expect(rig.state.get("there", "k")).rejects.toMatchObject({ code: "state_not_found" });
  expect(await rig.runs.list({}, { host: peer.id })).toEqual([]);
  await expect(rig.host.list({ host: peer.id })).rejects.toMatchObject({ code: "remote_denied" });

  const { item } = await rig.queue.create({ destination: SEAT, body: "Mine" });
  expect(await rig.queue.list({ mine: true }, { source: SEAT })).toMatchObject([{ body: "Mine" }]);
  expect(await rig.queue.list({ source: SEAT })).toEqual([]);
  expect(await rig.queue.cancel(item.qitemId, { source: SEAT })).toMatchObject({ state: "canceled" });
});

test("a host that is away fails a call for all hosts, unless the caller asks to be told of it", async () => {
  await peer.stop();
  await expect(rig.ps({ allHosts: true })).rejects.toMatchObject({ code: "host_unreachable" });
  const missing = [];
  expect(await rig.ps({ allHosts: true, onMissingHost: (id) => missing.push(id) })).toHaveLength(1);
  expect(missing).toEqual([peer.id]);
});
