import { randomBytes } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { LIMITS } from "../../src/api/limits.js";
import { sha256 } from "../../src/base/secrets.js";
import { fingerprintOf } from "../../src/features/hosts/identity.js";
import { dialThrough } from "../../src/features/hosts/relay.js";
import { Packs } from "../../src/features/spanning/packs.js";
import { NOTE, side } from "./support.js";

const NOTHING = Buffer.alloc(0);
const via = (from, to) => expect.poll(() => from.link(to).state === "up" && (from.link(to).path.via ?? "direct"));
const read = async (stream) => Buffer.concat(await stream.toArray());

async function dialIn(spoke, hub) {
  await hub.learn(spoke, null);
  await spoke.learn(hub, hub.url);
  await via(spoke, hub.mesh.self.id).toBe("direct");
}

/** `a` and `b` both dial `hub`. `a` has an address for `b`, which is cut. */
async function triangle(serve) {
  const [a, b, hub] = await Promise.all([side("a", serve), side("b", serve), side("hub")]);
  for (const { mesh } of [a, b]) mesh.streams.set("echo", async () => async (stream) => stream.pipe(stream));
  await Promise.all([dialIn(a, hub), dialIn(b, hub)]);
  b.proxy.cut();
  await b.learn(a, null);
  await a.learn(b, b.proxy.url);
  await Promise.all([via(a, "b").toBe("hub"), via(b, "a").toBe("hub")]);
  return [a, b, hub];
}

describe("a relayed link", () => {
  test("is never called down first, and calls and streams that began on it outlast the change to direct", async () => {
    const held = [];
    const [a, b, hub] = await triangle(({ request }) => new Promise((answer) => held.push(() => answer(request))));
    expect(a.link("b").problem).toBeUndefined();
    const ends = [a.link("b"), b.link("a")];
    const calls = ends.map((link) => link.call({ path: "/slow", request: Buffer.from(link.peer.id) }));
    const streams = await Promise.all(ends.map((link) => link.openStream("echo", NOTHING)));
    await expect.poll(() => held.length).toBe(2);

    b.proxy.heal();
    a.link("b").redial();
    const sent = [];
    do {
      sent.push(String(sent.length));
      await a.store.write((tx) => a.mesh.outbox.add(tx, "b", NOTE, "note", { id: sent.at(-1) }));
    } while (!ends.every((link) => link.isDirect));
    await expect.poll(() => a.settled.length).toBe(sent.length);
    expect([...new Set(b.received)]).toEqual(sent);

    for (const answer of held) answer();
    expect((await Promise.all(calls)).map(String)).toEqual(["b", "a"]);
    const bytes = randomBytes(3_000_000);
    for (const stream of streams) expect((await read(stream.end(bytes))).equals(bytes)).toBe(true);
    await expect.poll(() => hub.mesh.relay.carriedFor("a") + hub.mesh.relay.carriedFor("b")).toBe(0);
    expect([await a.history(), await b.history()].flat()).not.toContain("host.down");
  });

  test("brings a rig's files whole, though their sender is done long before the relay", async () => {
    const [a, b, hub] = await triangle(async ({ request }) => request);
    const roundTrip = () => a.link("b").call({ path: "/echo", request: NOTHING });
    const [ours, theirs] = [a, b].map(({ mesh }) => new Packs({ mesh, seats: { layouts: new Map() } }));
    // The relay stops reading once the sender begins, and is late in passing on an end. That end resets a sender that
    // has closed by then, and the sender's system drops what it has yet to send.
    const senderDone = new EventEmitter();
    const released = once(senderDone, "done");
    const openLeg = hub.link("b").openStream.bind(hub.link("b"));
    let leg;
    hub.link("b").openStream = async (...args) => {
      leg = await openLeg(...args);
      const end = leg.end.bind(leg);
      return Object.assign(leg, { end: () => void released.then(() => end()) });
    };
    const servePack = b.mesh.streams.get("rig.pack");
    b.mesh.streams.set("rig.pack", async (...args) => {
      const serve = await servePack(...args);
      return async (stream) => {
        leg.pause();
        await Promise.all([once(stream, "finish"), serve(stream)]);
        await roundTrip();
        senderDone.emit("done");
        await roundTrip();
        leg.resume();
      };
    });
    const bytes = randomBytes(600_000);
    const pack = { bytes, sha256: sha256(bytes) };
    const layout = { name: "shop", stored: { roster: { pack: pack.sha256 } } };
    const fetched = await theirs.offering("shop", pack, ["a"], () =>
      ours.fetch(layout, "b", new AbortController().signal),
    );
    expect(fetched.equals(bytes)).toBe(true);
  });

  test("moves to another relay when its own goes away, and is down with none", async () => {
    const [a, b, hub] = await triangle();
    const spare = await side("spare");
    await Promise.all([dialIn(a, spare), dialIn(b, spare)]);
    await hub.mesh.stop();
    await a.store.write((tx) => a.mesh.outbox.add(tx, "b", NOTE, "note", { id: "meanwhile" }));
    await via(a, "b").toBe("spare");
    await expect.poll(() => b.received).toEqual(["meanwhile"]);
    await spare.mesh.stop();
    await via(a, "b").toBe(false);
  });

  test("takes no key but the pinned one at either end, and one peer cannot use up its relay", async () => {
    const [a, b, hub] = await triangle();
    const [keyOfA, keyOfB] = [a, b].map(({ mesh }) => Buffer.from(fingerprintOf(mesh.self.certificate)));
    const limit = vi.spyOn(LIMITS, "relayedPerPeer", "get").mockReturnValue(6);
    onTestFinished(() => limit.mockRestore());
    const open = () => a.link("hub").openStream("relay", keyOfB);
    const opened = await Promise.allSettled(Array.from({ length: LIMITS.relayedPerPeer + 1 }, open));
    expect(new Set(opened.map(({ reason }) => reason?.code))).toEqual(new Set([undefined, "limit_exceeded"]));
    expect(hub.mesh.relay.carriedFor("a")).toBe(LIMITS.relayedPerPeer);
    (await b.link("hub").openStream("relay", keyOfA)).destroy();
    for (const { value } of opened) value?.destroy();
    await expect.poll(() => hub.mesh.relay.carriedFor("a")).toBeLessThan(2);

    // The relay says that `a` calls, and shows its own key.
    const claiming = { isDirect: true, openStream: () => hub.link("b").openStream("relayed", keyOfA) };
    const posing = await dialThrough(claiming, hub.mesh.self, hub.link("b").peer, "rigmesh-link");
    await expect.poll(() => posing.resume().readableEnded || posing.destroyed, { timeout: 5000 }).toBe(true);
    // The relay leads `a` to `b` when it asked for a third key.
    const misleading = { isDirect: true, openStream: open };
    await expect(dialThrough(misleading, a.mesh.self, a.link("hub").peer, "rigmesh-link")).rejects.toThrow(
      /certificate/,
    );
    expect(await b.history()).not.toContain("host.down");
  });
});
