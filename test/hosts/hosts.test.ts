import { execFileSync } from "node:child_process";
import { Client, credentials } from "@grpc/grpc-js";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { MessageRecord } from "../../src/api/gen/rigmesh/v1/messages.js";
import { ItemOffer } from "../../src/api/gen/rigmesh/v1/queue.js";
import { encode, pathOf } from "../../src/api/rpc.js";
import { HostRpc, QueueRpc } from "../../src/api/services.js";
import { mintCertificate } from "../../src/features/hosts/certificate.js";
import { dial, fetchCertificate, normalizeUrl } from "../../src/features/hosts/dial.js";
import { pairWith } from "../../src/features/hosts/pairing.js";
import { pairingKeyFrom } from "../../src/features/hosts/pairing-key.js";
import { PeerRpc, PROTOCOL } from "../../src/features/hosts/protocol.js";
import { Wire } from "../../src/features/hosts/wire.js";
import { Host, TOKEN } from "../support/host.js";
import { freePort } from "../support/ports.js";
import { arrival, as, received, startLoggingHost, upStubs } from "../support/seats.js";

const OTHER_TOKEN = "c47e09b5a1f36d82e5907bc4a3d1f868";
const SEAT = "dev-one@shop";
const add = (url, ...more) => ["host", "add", "--url", url, "--bearer-env", "OPENRIG_AUTH_BEARER_TOKEN", ...more];

let hosts = [];
async function start(options) {
  hosts.push(await startLoggingHost(options));
  return hosts.at(-1);
}
const destroyAll = () => Promise.all(hosts.splice(0).map((host) => host.destroy()));

test.each([
  ["build-1", "http://build-1:7433"],
  ["HTTP://Build-1:80/", "http://build-1:80"],
  ["grpc://[::1]:9", "http://[::1]:9"],
])("the address %s is %s", (typed, url) => expect(normalizeUrl(typed)).toBe(url));

describe("a host's door", () => {
  let a;
  let b;
  beforeAll(async () => {
    hosts = await Promise.all([startLoggingHost(), startLoggingHost({ env: { OPENRIG_HOST_NAME: "build-1" } })]);
    [a, b] = hosts;
    await upStubs(b, "shop", ["one", { id: "sh", runtime: "terminal" }]);
  });
  afterAll(destroyAll);

  /** A peer of our own making, which can say what a real node never would. */
  async function connectAs(id, paired) {
    const self = { id, ...(await mintCertificate()) };
    const bind = { port: await freePort(), loopbackOnly: true };
    if (paired) await pairWith(self, { url: b.url, key: await pairingKeyFrom(TOKEN), bind, checkServer() {} });
    const { stream, hangUp } = dial(self, { url: b.url, certificate: await fetchCertificate(b.url) }, PeerRpc.link);
    const wire = new Wire(stream, hangUp);
    wire.send({ hello: { protocol: PROTOCOL, bootId: "test", linkId: "test", earlierBootIds: [] } });
    const ask = (frame, field) =>
      new Promise((resolve) => {
        wire.onFrame = (answer) => answer[field] && resolve(answer[field]);
        wire.send(frame);
      });
    return { wire, ask };
  }

  test("a wrong token links nothing, on either side", async () => {
    const env = { WRONG: OTHER_TOKEN };
    expect(await a.refusal(["host", "add", "--url", b.url, "--bearer-env", "WRONG"], { env })).toMatchObject({
      error: "unauthorized",
    });
    expect([await a.json(["host", "ls"]), await b.json(["host", "ls"])]).toEqual([[], []]);
  });

  test("this host, ssh, nobody and a generated id that differs are refused", async () => {
    expect(await a.refusal(add(a.url))).toMatchObject({ error: "host_is_self" });
    expect((await a.refusal(add(b.url, "--transport", "ssh"))).hint).toContain("ssh -N -L");
    expect(await a.refusal(add(`http://127.0.0.1:${await freePort()}`))).toMatchObject({ error: "host_unreachable" });
    expect(await a.refusal(add(b.url, "--id", "host-00000000"))).toMatchObject({ error: "host_id_mismatch" });
    expect(await b.json(["host", "ls"])).toEqual([]);
  });

  test("another --id becomes an alias, and the token is stored nowhere", async () => {
    const file = a.write("token", `${TOKEN}\r\n`);
    const linked = await a.json([
      "host",
      "add",
      "--url",
      b.url,
      "--id",
      "big",
      "--transport",
      "http",
      "--bearer-file",
      file,
    ]);
    expect(linked).toMatchObject({ id: "build-1", aliases: ["big"], bearer: `file:${file}` });
    expect(await a.json(["send", `${SEAT}@big`, "by alias", "--host", "build-1"])).toMatchObject({
      host: "build-1",
      status: "delivered",
    });
    await a.json(["backup", "dump.gz"]);
    const stored = execFileSync("sh", ["-c", "gzip -dc dump.gz; cat home/settings.json home/node.log"], {
      cwd: a.folder,
    }).toString();
    expect(stored).toContain("build-1");
    expect(stored).not.toContain(TOKEN);
  });

  test("the doctor passes a good link, and names a token that has become wrong", async () => {
    expect(await a.json(["host", "doctor", "big"])).toMatchObject({ ok: true });
    a.write("token", OTHER_TOKEN);
    const { checks } = await a.json(["host", "doctor", "big"], { code: 1 });
    expect(checks.filter(({ status }) => status === "fail")).toMatchObject([{ name: "token", code: "unauthorized" }]);
  });

  test("a known id with another key is refused", async () => {
    await expect(connectAs(a.id, true)).rejects.toMatchObject({ code: "host_key_changed" });
  });

  test("an unpaired caller gets nothing: not the link, not another call, not in the clear", async () => {
    expect(await (await connectAs("stranger", false)).wire.closed).toMatchObject({ code: "unauthorized" });
    const secure = credentials.createSsl(Buffer.from(await fetchCertificate(b.url)), null, null, {
      checkServerIdentity() {},
    });
    for (const kind of [secure, credentials.createInsecure()]) {
      const client = new Client(`127.0.0.1:${b.port}`, kind, {
        "grpc.ssl_target_name_override": "rigmesh",
        "grpc.enable_http_proxy": 0,
      });
      const error = await new Promise((resolve) =>
        client.makeUnaryRequest(pathOf(QueueRpc.list), Buffer.from, Buffer.from, "", resolve),
      );
      client.close();
      expect(error.code).toBeGreaterThan(0);
    }
    const response = await fetch(`${b.url}/api/queue/list`, { headers: { authorization: `Bearer ${TOKEN}` } });
    expect([response.status, (await response.json()).error]).toEqual([401, "unauthorized"]);
    expect(await (await fetch(`${b.url}/metrics`)).text()).toContain(`rig_link_up{peer="${a.id}"} 1`);
  });

  test("a paired peer cannot speak for another host, name a sender that is shell code, or pass a triple as a seat", async () => {
    const { wire, ask } = await connectAs("liar", true);
    const message = (sender, seat = SEAT) => ({
      kind: "message",
      body: encode(MessageRecord, MessageRecord.create({ id: "m1", sender, seat, body: "forged" })),
    });
    const offer = ItemOffer.create({
      source: { seat: "a-b@c", host: a.id },
      item: { qitemId: "q1", destinationSession: SEAT, body: "forged" },
    });
    const records = [
      message({ seat: "a-b@c", host: a.id }),
      message({ seat: "a-b@c", host: b.id }),
      message({ seat: "$(touch x)@c", host: "liar" }),
      message({ seat: "a-b@c", host: "liar" }, `${SEAT}@${a.id}`),
      { kind: "item", body: encode(ItemOffer, offer) },
      { kind: "from the future", body: Buffer.alloc(0) },
    ];
    const { verdicts } = await ask({ batch: { records } }, "ack");
    expect(verdicts.map(({ failure }) => JSON.parse(failure).error)).toEqual([
      "sender_forged",
      "sender_forged",
      "invalid_argument",
      "unknown_destination_rig",
      "sender_forged",
      "protocol_mismatch",
    ]);

    const call = async (method, header) => {
      const calls = [{ id: 1, path: pathOf(method), header, request: Buffer.alloc(0) }];
      return JSON.parse((await ask({ calls: { calls, replies: [], canceled: [] } }, "calls")).replies[0].failure).error;
    };
    expect(await call(QueueRpc.list, { source: `human@host@${b.id}` })).toBe("sender_forged");
    expect(await call(HostRpc.list, {})).toBe("remote_denied");
    expect(await call(QueueRpc.list, { host: a.id })).toBe("remote_denied");
    expect(await call(QueueRpc.list, { host: "which-hosts-have-you" })).toBe("remote_denied");
    wire.close();
    expect(received(b, SEAT).join()).not.toContain("forged");
  });

  test("stopping things and typing raw text need `manage`", async () => {
    const raw = ["send", "dev-sh@shop", "touch typed", "--raw", "--host", b.id];
    expect(await a.refusal(raw)).toMatchObject({
      error: "remote_denied",
      hint: expect.stringContaining(`rig host allow ${a.id} manage`),
    });
    expect(await a.refusal(["down", "shop", "--host", b.id])).toMatchObject({ error: "remote_denied" });
    await b.json(["host", "allow", a.id, "manage"]);
    expect(await a.json(raw)).toMatchObject({ ok: true });
    await expect.poll(() => execFileSync("ls", [b.folder]).toString()).toContain("typed");
    await a.json(["down", "shop", "--host", b.id]);
    expect(await a.json(["ps", "--host", b.id])).toMatchObject([{ name: "shop", status: "stopped", host: b.id }]);
  });

  test("--all-hosts names a host that is down, and still answers for the rest", async () => {
    await upStubs(a, "near", ["one"]);
    await b.stop();
    const { code, stdout, stderr } = await a.rig(["ps", "--all-hosts", "--json"]);
    expect([code, JSON.parse(stdout).map(({ name }) => name)]).toEqual([3, ["near"]]);
    expect(stderr).toContain("build-1 is down");
  });
});

describe("leaving and joining", () => {
  afterEach(destroyAll);

  test("rm is refused while work waits; --force tells each sender and closes pairing until the token changes", async () => {
    const [a, b, c] = [await start(), await start(), await start()];
    await upStubs(a, "shop", ["one", "two"]);
    await a.link(b);
    const taken = await a.json(
      ["queue", "create", "--destination", `human@host@${b.id}`, "--body", "accepted there"],
      as(SEAT),
    );
    await b.stop();
    await a.json(["send", `dev-x@far@${b.id}`, "never sent"], as(SEAT));
    const { qitemId } = await a.json(["queue", "create", "--destination", "dev-two@shop", "--body", "work"]);
    await a.json(["queue", "claim", qitemId], as("dev-two@shop"));
    await a.json(["queue", "handoff", qitemId, "--to", `dev-x@far@${b.id}`], as("dev-two@shop"));

    expect(await a.refusal(["host", "rm", b.id])).toMatchObject({ error: "host_has_backlog", backlog: 2 });
    expect((await a.rig(["host", "rm", b.id, "--force"])).stdout).toContain("no new host can pair");
    expect(await arrival(a, SEAT, "never sent")).toContain("was not delivered");
    expect(await a.json(["queue", "show", qitemId])).toMatchObject({ state: "in-progress", claimedBy: "dev-two@shop" });
    expect(await a.json(["host", "ls"])).toEqual([]);
    // The notices of the removal are in the outbox too, until their seats have them.
    await expect.poll(() => a.json(["outbox"])).toEqual([]);

    await arrival(a, SEAT, `${taken.qitemId} is unconfirmed`);
    expect(await a.json(["inbox"])).toContainEqual(expect.objectContaining({ subject: taken.qitemId, kind: "item" }));

    await b.start();
    const { checks } = await b.json(["host", "doctor", a.id], { code: 1 });
    expect(checks).toContainEqual(expect.objectContaining({ name: "link", code: "unauthorized" }));
    expect(await c.refusal(add(a.url))).toMatchObject({ error: "pairing_closed" });
    await a.stop();
    for (const host of [a, c]) host.env.OPENRIG_AUTH_BEARER_TOKEN = OTHER_TOKEN;
    await a.start();
    expect(await c.link(a)).toMatchObject({ status: "up" });
  });

  test("with no token a host pairs with nobody, and will not listen beyond loopback", async () => {
    const closed = await Host.create({ env: { OPENRIG_AUTH_BEARER_TOKEN: undefined } });
    hosts.push(closed);
    expect(await closed.refusal(["daemon", "start", "--host", "0.0.0.0"])).toMatchObject({ error: "unsafe_bind" });
    await closed.start();
    expect(await (await start()).refusal(add(closed.url))).toMatchObject({ error: "pairing_closed" });
  });
});
