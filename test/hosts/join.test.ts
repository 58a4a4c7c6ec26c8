import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { HostRpc } from "../../src/api/services.js";
import { proofOf, readCode, writeCode } from "../../src/features/hosts/invite-code.js";
import { joinHost } from "../../src/features/hosts/join.js";
import { FaultyProxy } from "../faults/proxy.js";
import { Host } from "../support/host.js";
import { side } from "./support.js";

let server;
let laptop;
let other;

beforeAll(async () => {
  [server, laptop, other] = await Promise.all(
    ["", "laptop", "other"].map(async (name) => {
      const env = { OPENRIG_HOST_NAME: name, OPENRIG_AUTH_BEARER_TOKEN: "", OPENRIG_LOG_LEVEL: "debug" };
      const host = await Host.create({ env });
      host.shiftClock(name === "laptop" ? 86_400_000 : 0);
      const client = (await host.start()).client();
      return Object.assign(host, { call: (method, request = {}) => client.call(HostRpc[method], request) });
    }),
  );
});
afterAll(() => Promise.all([server, laptop, other].map((host) => host?.destroy())));

// An address on loopback keeps these nodes off the machine's interfaces.
const invite = async (more) => (await server.call("createInvite", { addresses: [server.url], ...more })).code;
const refusal = (host, code) => host.call("join", { code }).then(JSON.stringify, (error) => error.message);
const peers = async (host) => (await host.call("list")).hosts;
async function unlink(host) {
  await Promise.all([server.call("remove", { id: host.id }), host.call("remove", { id: server.id })]);
}

test("the printed line links a host with no token, whatever its clock says, and grants only what was asked", async () => {
  const { stdout, stderr } = await server.rig(["host", "invite", "--manage", "--address", `127.0.0.1:${server.port}`]);
  expect(stdout).toMatch(/^rig host join \S+\n$/);
  expect(stderr).toContain("loopback alone");
  const pasted = await laptop.rig(["host", "join", ...stdout.replace(/(.{50})/g, "$1 ").split(/\s+/)]);
  expect(pasted.stdout).toContain(`This host may manage ${server.id}, and ${server.id} may not manage this host.`);
  expect(await peers(server)).toMatchObject([{ id: "laptop", status: "up", manage: true }]);
  expect(await peers(laptop)).toMatchObject([{ id: expect.stringMatching(/^host-/), status: "up", manage: false }]);
  for (const host of [laptop, other]) expect(await refusal(host, stdout)).toBe("The code has been used.");

  const again = await laptop.json(["host", "join", "-", "--manage"], { input: `${await invite()}\r\n` });
  expect(again).toMatchObject({ alreadyLinked: true, manage: true, mayManage: true });
  await unlink(laptop);
});

test("a code that is altered, expired or this host's own is refused, and links nothing", async () => {
  const code = await invite();
  const forged = (changes) => writeCode({ ...readCode(code), ...changes });
  expect(await refusal(laptop, code.slice(0, -3))).toContain("cut short");
  for (const changes of [{ secret: Buffer.alloc(16) }, { hostId: "another" }])
    expect(await refusal(laptop, forged(changes))).toContain("was changed");
  expect(await refusal(laptop, forged({ urls: [other.url] }))).toContain("another key");
  expect(await refusal(server, code)).toContain("made the code");
  for (const minutes of [15, -60]) {
    server.shiftClock(minutes * 60_000);
    expect(await refusal(laptop, code)).toBe("The code has expired.");
  }
  server.shiftClock(0);
  expect([await peers(server), await peers(laptop)]).toEqual([[], []]);
  for (const address of ["0.0.0.0:7433", "a b", "host:99999", "host:0"])
    await expect(invite({ addresses: [address] })).rejects.toMatchObject({ code: "invalid_argument" });
  const { urls } = await server.call("createInvite", { addresses: ["::1", "localhost"] });
  expect(urls).toEqual([`http://[::1]:${server.port}`, `http://localhost:${server.port}`]);
});

test("a code outlives a crash, passes over an address that hangs, and admits one of two joiners at once", async () => {
  const hanging = await FaultyProxy.to(server.port);
  onTestFinished(() => hanging.close());
  hanging.blackHole();
  const code = await invite({ addresses: [hanging.url, server.url] });
  await server.kill();
  await server.start();
  const outcomes = await Promise.all([laptop, other].map((host) => refusal(host, code)));
  expect(outcomes.filter((outcome) => outcome === "The code has been used.")).toHaveLength(1);
  const linked = await peers(server);
  expect(linked).toHaveLength(1);

  const { secret } = readCode(code);
  await server.json(["backup", "copy.gz"]);
  const kept = [
    gunzipSync(readFileSync(join(server.folder, "copy.gz"))),
    readFileSync(join(server.home, "invites.json")),
    ...(await Promise.all([server, laptop].map(async (host) => (await host.rig(["daemon", "logs"])).stdout))),
  ].join();
  expect(kept).toContain("the link is up");
  for (const form of [code.slice(5, -9), secret.toString("hex"), secret.toString("base64"), proofOf(readCode(code))])
    expect(kept).not.toContain(form);
  await unlink(linked[0].id === "laptop" ? laptop : other);
});

test("a joiner that lost the reply can use its code again, and nobody else can", async () => {
  const [code, { mesh }] = await Promise.all([invite({ manage: true }), side("late")]);
  const join = () => joinHost(mesh, { host: "127.0.0.1", port: server.port }, { code, manage: false });
  vi.spyOn(mesh.membership, "change").mockRejectedValueOnce(new Error("lost"));
  await expect(join()).rejects.toThrow("lost");
  expect(await refusal(other, code)).toBe("The code has been used.");
  await server.call("allow", { id: "late", manage: false });
  expect(await join()).toMatchObject({ link: { state: "up" }, mayManage: false });
  await server.call("remove", { id: "late" });
});

test("a removed host comes back only with a code that was made since", async () => {
  const earlier = await invite();
  await laptop.call("join", { code: await invite() });
  await server.call("remove", { id: "laptop" });
  expect(await refusal(laptop, earlier)).toContain("was removed");
  expect(await laptop.call("join", { code: await invite() })).toMatchObject({ host: { status: "up" } });
  expect(await other.call("join", { code: earlier })).toMatchObject({ host: { status: "up" } });
});

test("after either side alone has removed the other, a new join grants only what it asks for", async () => {
  const manages = async () => [
    (await peers(server)).find(({ id }) => id === "laptop").manage,
    (await peers(laptop))[0].manage,
  ];
  for (const [remover, removed] of [
    [server, laptop],
    [laptop, server],
  ]) {
    await laptop.call("join", { code: await invite({ manage: true }), manage: true });
    await laptop.call("join", { code: await invite() });
    expect(await manages()).toEqual([true, true]);
    await remover.call("remove", { id: removed.id });
    await laptop.call("join", { code: await invite() });
    expect(await manages()).toEqual([false, false]);
  }
});
