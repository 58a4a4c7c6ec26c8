import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { FileRequest } from "../../src/api/gen/rigmesh/v1/attachments.js";
import { MessageRecord } from "../../src/api/gen/rigmesh/v1/messages.js";
import { ItemOffer } from "../../src/api/gen/rigmesh/v1/queue.js";
import { MIB } from "../../src/api/limits.js";
import { encode } from "../../src/api/rpc.js";
import { OutboxRpc } from "../../src/api/services.js";
import { queue } from "../../src/api/verbs/queue.js";
import { addressOf, connectPinned, dial } from "../../src/features/hosts/dial.js";
import { PeerRpc, PROTOCOL, STREAM_PROTOCOL } from "../../src/features/hosts/protocol.js";
import { Streams } from "../../src/features/hosts/streams.js";
import { Wire } from "../../src/features/hosts/wire.js";
import { killNow } from "../faults/cluster.js";
import { tablesOf } from "../faults/observe.js";
import { linkThroughProxies } from "../faults/proxy.js";
import { ONE, shop, TWO } from "../queue/pair.js";
import { Project } from "../runs/support.js";
import { createItem, nextItems, send } from "../support/calls.js";
import { arrival, received } from "../support/seats.js";
import { digestAt } from "./digest.js";
import { alertsOf, pathsIn, randomFile } from "./support.js";

const [FAR_ONE, FAR_TWO] = [ONE, TWO].map((seat) => `${seat}@far`);
let near;
let far;
let link;
beforeAll(async () => {
  [near, far] = await Promise.all([shop("near"), shop("far")]);
  link = await linkThroughProxies(near, far);
});
afterAll(() => Promise.all([near?.destroy(), far?.destroy(), link?.close()]));

const post = (text, ...files) =>
  send(near.operator, FAR_ONE, text, { attach: files.map(({ path }) => path), waitMs: 0 });
const storeOf = (host) => join(host.home, "attachment-store");
const partialSize = ({ sha256 }) =>
  statSync(join(storeOf(far), `${sha256}.near`), { throwIfNoEntry: false })?.size ?? 0;
const hasGot = (text) => received(far, ONE).some((envelope) => envelope.includes(text));

test("files wait for a host that is away, and are not sent a second time", async () => {
  await far.stop();
  const file = randomFile(near, "shot.png", 2 * MIB);
  expect(await post("while away", file)).toMatchObject({ status: "queued" });
  rmSync(file.path);
  await far.start();
  const [path] = await pathsIn(far, ONE, "while away");
  expect([path, digestAt(path)]).toEqual([join(far.home, "attachments", file.sha256, "shot.png"), file.sha256]);

  const before = link.carried();
  await post("once more", { path: near.write("again.png", readFileSync(path)) });
  await send(far.operator, `${ONE}@near`, "and back", { attach: [path] });
  expect((await pathsIn(far, ONE, "once more")).map(digestAt)).toEqual([file.sha256]);
  expect((await pathsIn(near, ONE, "and back")).map(digestAt)).toEqual([file.sha256]);
  expect(link.carried() - before).toBeLessThan(MIB / 4);
});

test("a transfer resumes after a cut and after a kill of either node, and holds back only its sender", async () => {
  const file = randomFile(near, "large", 12 * MIB);
  const before = link.carried();
  let stalled = link.stallAfter(3 * MIB);
  await post("first of two", file);
  await post("second of two");
  await stalled;
  expect(await send(near.client({ seat: TWO }), FAR_ONE, "from another", { verify: true })).toMatchObject({
    status: "delivered",
  });
  for (const [index, victim] of [undefined, far, near].entries()) {
    await stalled;
    await expect.poll(() => partialSize(file)).toBeGreaterThan((index + 1) * 2.9 * MIB);
    expect(hasGot(" of two")).toBe(false);
    await link.cut();
    if (victim) await killNow(victim).then(() => victim.start());
    await link.heal();
    if (index < 2) stalled = link.stallAfter(3 * MIB);
  }
  await arrival(far, ONE, "second of two");
  expect(received(far, ONE).at(-2)).toContain("first of two");
  expect((await pathsIn(far, ONE, "first of two")).map(digestAt)).toEqual([file.sha256]);
  // What a proxy had read when it stalled is lost with it.
  expect(link.carried() - before).toBeLessThan(file.size + MIB);
});

test("an item waits for its files, and so does its answer on the way back", async () => {
  const [given, answer] = [randomFile(near, "draft.md", MIB), randomFile(far, "review.md", MIB)];
  const create = (id, attach) => createItem(near.client({ seat: ONE }), { id, destination: FAR_ONE, body: id, attach });
  const owner = far.client({ seat: ONE });
  let stalled = link.stallAfter(MIB / 2);
  await create("with-file", [given.path]);
  await create("behind-it");
  await stalled;
  expect(await nextItems(owner)).toEqual([]);
  await expect(queue.claim.perform(owner, { id: "with-file" })).rejects.toMatchObject({ code: "qitem_not_claimable" });
  expect(hasGot("Queue handoff")).toBe(false);
  const waiting = nextItems(owner, { waitMs: 30_000 });
  await link.heal();
  const [item] = await waiting;
  expect(item).toMatchObject({ qitemId: "with-file", attachments: [{ name: "draft.md", sha256: given.sha256 }] });
  expect(await pathsIn(far, ONE, "with-file")).toEqual([item.attachments[0].path]);
  await arrival(far, ONE, "behind-it");

  stalled = link.stallAfter(MIB / 2);
  await queue.done.perform(owner, { id: "with-file", attach: [answer.path] });
  await stalled;
  expect((await near.show("with-file")).state).toBe("in-progress");
  await link.heal();
  expect((await pathsIn(near, ONE, "with-file is done")).map(digestAt)).toEqual([answer.sha256]);
  const { attachments } = await near.show("with-file");
  expect(attachments.map(({ path }) => path.startsWith(near.home) && digestAt(path))).toEqual([
    given.sha256,
    answer.sha256,
  ]);
});

test("a change that is passed on to the item's host takes its files along", async () => {
  await far.json(["host", "allow", "near", "manage"]);
  for (const flags of [[], ["--host", "far"]]) {
    const [id, file] = [`passed-${flags.length}`, randomFile(near, "verdict")];
    await near.create(id, FAR_TWO);
    await near.json(["queue", "done", id, "--attach", "verdict", ...flags]);
    expect(digestAt((await far.show(id)).attachments[0].path)).toBe(file.sha256);
  }
  await far.json(["host", "allow", "near", "basic"]);
});

test("a cancel ends the transfer, and a file that was spoiled at its sender fails its message", async () => {
  const stalled = link.stallAfter(MIB / 2);
  const { id } = await post("by mistake", randomFile(near, "mistake", MIB));
  await stalled;
  expect(await near.operator.call(OutboxRpc.cancel, { id, waitMs: 30_000 })).toMatchObject({ status: "canceled" });
  expect(await send(near.operator, FAR_ONE, "after it", { verify: true })).toMatchObject({ status: "delivered" });

  await link.cut();
  const file = randomFile(near, "spoiled");
  await post("spoiled one", file);
  chmodSync(join(storeOf(near), file.sha256), 0o600);
  writeFileSync(join(storeOf(near), file.sha256), Buffer.alloc(file.size));
  await link.heal();
  await expect.poll(async () => JSON.stringify(await alertsOf(near, "mail"))).toContain("has changed on the sender");
  expect([hasGot("by mistake"), hasGot("spoiled one")]).toEqual([false, false]);
});

test("a write that finds no room holds the transfer", async ({ skip }) => {
  // The embedded database's own files are larger than the limit.
  skip(!far.env.OPENRIG_DATABASE_URL || spawnSync("prlimit", ["--version"]).status !== 0, "needs a server and prlimit");
  const limit = (bytes) => execFileSync("prlimit", [`--pid=${far.pid}`, `--fsize=${bytes}:`]);
  limit(MIB);
  const file = randomFile(near, "too-large", 2 * MIB);
  await post("needs room", file);
  await expect.poll(() => alertsOf(far, "attachment.no_room")).toHaveLength(1);
  expect(hasGot("needs room")).toBe(false);
  limit("unlimited");
  expect((await pathsIn(far, ONE, "needs room")).map(digestAt)).toEqual([file.sha256]);
  expect(await alertsOf(far, "attachment.no_room")).toEqual([]);
});

test("a full disk raises an alert, whose answer refuses the files, and fails a step instead of stalling the runs", async ({
  skip,
}) => {
  skip(spawnSync("mount", ["-t", "tmpfs", "-o", "size=1m", "tmpfs", storeOf(far)]).status !== 0, "cannot mount");
  onTestFinished(() => execFileSync("umount", ["--lazy", storeOf(far)]));
  const attach = [randomFile(near, "too-large", 2 * MIB).path];
  await createItem(near.client({ seat: ONE }), { id: "no-room", destination: FAR_TWO, body: "b", attach });
  await expect.poll(() => alertsOf(far, "attachment.no_room")).toHaveLength(1);
  await far.json(["answer", (await alertsOf(far, "attachment.no_room"))[0].id, "refuse"]);
  expect(await arrival(near, ONE, "no-room is failed")).toContain("far has no room");
  const steps = [{ name: "ask", action: "agent", config: { to: TWO, prompt: "Read it", attach: ["report.md"] } }];
  const { error } = await new Project(far, { steps }, { files: { "report.md": "# Report" } }).run();
  expect(JSON.stringify(error)).toContain("no room for the attachments");
});

test("a peer can neither name a file out of its folder nor get one that was not sent to it", async () => {
  const secret = randomFile(far, "secret");
  await createItem(far.operator, { destination: TWO, body: "private", attach: [secret.path] });
  const granted = randomFile(far, "granted");
  await send(far.operator, `${ONE}@near`, "for near", { attach: [granted.path], verify: true });

  // This test takes the place of near's node.
  const { identity, peers } = await tablesOf(near, ["identity", "peers"]);
  await near.stop();
  const self = { privateKey: identity[0].private_key, certificate: identity[0].certificate };
  const peer = { id: "far", url: far.url, certificate: peers[0].certificate };
  const { stream, hangUp } = dial(self, peer, PeerRpc.link);
  const wire = new Wire(stream, hangUp);
  onTestFinished(() => wire.close(new Error("the test is over")));
  const junk = async () => async (socket) => void socket.resume().end(Buffer.alloc(2000));
  const handlers = new Map([["attachment", junk]]);
  const connect = () => connectPinned(self, peer.certificate, STREAM_PROTOCOL, addressOf(peer.url));
  const streams = new Streams({ peer, wire, handlers, log: console, connect });
  const frames = [];
  wire.onFrame = (frame) => {
    frames.push(frame);
    if (frame.streamOpen) void streams.receiveOpen(frame.streamOpen);
    if (frame.streamAnswer) streams.receiveAnswer(frame.streamAnswer);
  };
  const earlierBootIds = JSON.parse(identity[0].boot_ids);
  wire.send({ hello: { protocol: PROTOCOL, bootId: "test", linkId: "test", earlierBootIds, streams: true } });
  await expect.poll(() => frames.some(({ hello }) => hello)).toBe(true);

  const fetch = (file) => streams.open("attachment", encode(FileRequest, { ...file, offset: 0 }));
  expect(Buffer.concat(await (await fetch(granted)).end().toArray())).toHaveLength(granted.size);
  for (const file of [secret, { ...secret, sha256: "../node.log" }])
    await expect(fetch(file)).rejects.toMatchObject({ code: "attachment_lost" });

  const sender = { seat: ONE, host: "near" };
  const record = (kind, codec, fields) => ({ kind, body: encode(codec, codec.fromPartial(fields)) });
  const offers = (file, id) => {
    const item = {
      qitemId: id,
      destinationSession: ONE,
      body: id,
      priority: "routine",
      tsCreated: "2027-01-01T00:00Z",
    };
    return [
      record("message.files", MessageRecord, { id, sender, seat: ONE, body: id, files: [file] }),
      record("item.files", ItemOffer, { source: sender, item, files: [file] }),
    ];
  };
  const hostile = [
    ...["../../escaped", "/tmp/escaped", "..", "", "a\nb", "a\0", "x".repeat(256)].map((name) => ({
      ...granted,
      name,
    })),
    { ...granted, name: "escaped", sha256: "../.." },
  ];
  const records = [...hostile, { ...secret, name: "claimed" }].flatMap((file, at) => offers(file, `hostile-${at}`));
  wire.send({ batch: { records } });
  await expect.poll(() => frames.some(({ ack }) => ack)).toBe(true);
  const verdicts = frames.find(({ ack }) => ack).ack.verdicts.map(({ failure }) => JSON.parse(failure ?? "{}").error);
  expect(verdicts).toEqual([...Array(2 * hostile.length).fill("invalid_argument"), undefined, undefined]);
  await far.reaches(`hostile-${hostile.length}`, "failed");
  expect(readdirSync(join(far.home, "attachments", secret.sha256))).toEqual(["secret"]);
  expect([hasGot("hostile-"), existsSync(join(far.home, "escaped"))]).toEqual([false, false]);
});
