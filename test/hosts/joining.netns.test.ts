import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { HostRpc } from "../../src/api/services.js";
import { changeItem, createItem, send, showItem } from "../support/calls.js";
import { HAS_NAMESPACES, Network } from "../support/network.js";
import { arrival, bodyOf, received, upStubs } from "../support/seats.js";

const SEAT = "dev-one@shop";
const PLAIN = "nobody between may read this";

/** `a` and `b` are servers that cannot reach each other. The laptop reaches both, and listens on loopback alone. */
describe.skipIf(!HAS_NAMESPACES)("three hosts on networks of their own", () => {
  let network;
  let a;
  let b;
  let laptop;

  const linkOf = async (host, id) => (await host.operator.call(HostRpc.list, {})).hosts.find((each) => each.id === id);
  const way = (host, id) =>
    expect.poll(() => linkOf(host, id).then((link) => link.status === "up" && (link.via ?? "direct")));
  const nodeIn = async (host, script) => (await host.namespace.run(`${process.execPath} -e '${script}'`)).stdout.trim();
  const get = (host, url) =>
    nodeIn(host, `fetch("${url}").then((r) => r.status, () => "cut").then(String).then(console.log)`);
  const eventsOf = async (host, subject) => (await host.json(["events", "--subject", subject])).map(({ kind }) => kind);

  async function cardOf(host) {
    const options = `{ port: ${host.port}, host: "127.0.0.1", rejectUnauthorized: false }`;
    const script = `const s = tls.connect(${options}, () => { console.log(String(s.getPeerX509Certificate())); s.destroy() })`;
    const { urls } = await laptop.operator.call(HostRpc.addresses, {}, { host: host.id });
    return { id: host.id, certificate: await nodeIn(host, script), urls };
  }

  beforeAll(async () => {
    network = await Network.create();
    const tap = { NODE_OPTIONS: `--require ${JSON.stringify(join(import.meta.dirname, "relay-tap.cjs"))}` };
    [a, b, laptop] = await Promise.all(
      ["a", "b", "laptop"].map(async (name) => {
        const host = await network.host(name, {
          env: { OPENRIG_AUTH_BEARER_TOKEN: "", ...(name === "laptop" && tap) },
        });
        host.env.RIGMESH_STUB_LOG = host.folder;
        host.operator = host.client();
        await host.start();
        if (name !== "laptop") await upStubs(host, "shop", ["one"]);
        return host;
      }),
    );
    await network.connect([laptop, a, { only: 4 }], [laptop, b, { only: 6 }]);
  });
  afterAll(() => network?.destroy());

  test("an invite opens the port to peers alone, with no restart and after one, and the joiner finds the address that works", async () => {
    const { stdout, stderr } = await a.rig(["host", "invite", "--manage"]);
    expect(stderr).toContain(`now listens for peers on port ${a.port}`);
    expect(await laptop.json(["host", "join", stdout])).toMatchObject({ id: "a", status: "up", url: a.url });
    expect(await a.json(["daemon", "status"])).toMatchObject({ pid: a.pid, openToPeers: true });
    for (const path of ["/healthz", "/metrics"]) {
      const statuses = [get(laptop, `${a.url}${path}`), get(a, `http://127.0.0.1:${a.port}${path}`)];
      expect(await Promise.all(statuses)).toEqual(["cut", "200"]);
    }

    const { code } = await b.json(["host", "invite"]);
    await b.stop();
    await b.start();
    expect(await laptop.json(["host", "join", code])).toMatchObject({
      status: "up",
      url: `http://[${b.address6}]:${b.port}`,
    });
    expect(await laptop.refusal(["host", "join", code])).toMatchObject({ message: "The code has been used." });
    expect(await linkOf(b, "laptop")).toMatchObject({ url: undefined, manage: false });
  });

  test("only a peer that may manage can introduce, and the two then talk through it", async () => {
    const [cardOfA, cardOfB] = await Promise.all([cardOf(a), cardOf(b)]);
    const introduce = (host, card) => laptop.operator.call(HostRpc.introduce, { hosts: [card] }, { host });
    await expect(introduce("b", cardOfA)).rejects.toMatchObject({ code: "remote_denied" });
    expect(await linkOf(b, "a")).toBeUndefined();
    await b.operator.call(HostRpc.allow, { id: "laptop", manage: true });
    await Promise.all([introduce("a", cardOfB), introduce("b", cardOfA)]);
    await Promise.all([way(a, "b").toBe("laptop"), way(b, "a").toBe("laptop")]);
    expect((await a.rig(["host", "ls"])).stdout).toMatch(/^b +up +laptop /m);
    expect(await a.refusal(["down", "shop", "--host", "b"])).toMatchObject({ error: "remote_denied" });
  });

  test("messages, items, calls and files pass both ways, and the relay sees none of their text", async () => {
    const doctor = a.rig(["host", "doctor", "b"]);
    await Promise.all(
      [
        [a, b],
        [b, a],
      ].map(async ([from, to]) => {
        const content = `${PLAIN}, says ${from.id}\n`.repeat(100_000);
        await from.json(["send", `${SEAT}@${to.id}`, `${PLAIN} either`, "--attach", from.write("notes.txt", content)]);
        const [path] = /\/\S+notes\.txt/.exec(await arrival(to, SEAT, `${PLAIN} either`));
        expect(path).toContain(to.home);
        expect(readFileSync(path, "utf8") === content).toBe(true);
        const id = `from-${from.id}`;
        await createItem(from.operator, { id, destination: `${SEAT}@${to.id}`, body: PLAIN });
        await expect.poll(() => showItem(to.operator, id).catch(() => {})).toMatchObject({ body: PLAIN });
        await changeItem(to.operator, id, { verb: "done", resultJson: JSON.stringify(PLAIN) });
        await expect.poll(() => showItem(from.operator, id)).toMatchObject({ state: "done" });
        expect((await from.rig(["capture", `${SEAT}@${to.id}`])).stdout).toContain(id);
      }),
    );
    expect(await doctor).toMatchObject({ code: 0, stdout: expect.stringContaining("up via laptop") });

    const forwarded = () => readFileSync(join(laptop.folder, "forwarded"));
    expect(forwarded().length).toBeGreaterThan(2 * 100_000 * PLAIN.length);
    for (const text of [PLAIN, SEAT, "notes.txt"]) expect(forwarded().includes(text), text).toBe(false);
    // The tap does see plain text where there is some.
    await laptop.json(["send", `${SEAT}@a`, "the laptop's own", "--attach", laptop.write("own.txt", PLAIN)]);
    await expect.poll(() => forwarded().includes(PLAIN)).toBe(true);
  });

  test("a byte that the relay changes breaks the link, which comes back, and then goes direct with nothing lost or repeated", async () => {
    const sent = [];
    async function sendUntil(holds) {
      do {
        sent.push(`number ${sent.length}`);
        await send(a.operator, `${SEAT}@b`, sent.at(-1));
      } while (!(await holds()));
    }
    const downs = async () =>
      (await Promise.all([eventsOf(a, "b"), eventsOf(b, "a")])).flat().filter((kind) => kind === "host.down");
    expect(await downs()).toEqual([]);
    const tamper = laptop.write("tamper", "");
    await sendUntil(() => !existsSync(tamper));
    await expect.poll(downs).toHaveLength(2);
    await way(a, "b").toBe("laptop");

    await network.connect([a, b]);
    await sendUntil(async () => (await linkOf(a, "b")).via === undefined);
    await way(b, "a").toBe("direct");
    await laptop.stop();
    await sendUntil(() => true);
    const numbers = () =>
      received(b, SEAT)
        .map(bodyOf)
        .filter((body) => body.startsWith("number"));
    await expect.poll(numbers).toEqual(sent);
    expect(await downs()).toHaveLength(2);
  });
});
