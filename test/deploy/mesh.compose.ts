import { afterAll, afterEach, beforeAll, expect, test, vi } from "vitest";
import {
  buildImage,
  compose,
  container,
  docker,
  exec,
  HOST_IMAGE,
  hostIn,
  inspect,
  PROJECT,
  published,
} from "./stack.js";

const [ORCH, DEV, LEAD] = ["orch-main@rig-a", "dev-main@rig-b", "lead-main@shared"];
const [a, b] = [hostIn("host-a"), hostIn("host-b")];

const up = () => compose("up", "-d", "--no-build");
const sendToB = (text, from = ORCH) => a.rigAs(from, "send", DEV, text, "--host", "host-b");
const workForB = (id) =>
  a.rig("queue", "create", "--source", ORCH, "--destination", DEV, "--host", "host-b", "--id", id, "--body", id);
const itemsOnB = async () => (await b.rig("queue", "list", "-A")).map(({ qitemId }) => qitemId).reverse();
const replyLine = (envelope, text) => /↩ Reply: (.*)/.exec(envelope)[1].replace("...", text);

async function arrival(host, seat, text) {
  const found = await vi.waitUntil(
    async () => {
      const envelopes = await host.received(seat, text);
      return envelopes.length > 0 && envelopes;
    },
    { timeout: 90_000, interval: 250 },
  );
  expect(found).toHaveLength(1);
  return found[0];
}

async function prometheus(path) {
  return (await (await fetch(`${await published("prometheus", 9090)}/api/v1/${path}`)).json()).data;
}

/** A query's values by instance. */
async function query(expression) {
  const { result } = await prometheus(`query?query=${encodeURIComponent(expression)}`);
  return Object.fromEntries(result.map(({ metric, value }) => [metric.instance, Number(value[1])]));
}

beforeAll(async () => {
  await docker("info").catch((error) => {
    throw new Error(`This suite needs a running Docker engine with Compose. ${error.message}`);
  });
  await buildImage();
  await up().catch(async (error) => {
    throw new Error(`${error.message}\n${await compose("logs", "--tail", "40")}`);
  });
});

afterEach(async ({ task }) => {
  if (task.result?.state === "fail") console.error(await compose("logs", "--tail", "40"));
});

afterAll(() => compose("down", "--volumes", "--timeout", "1"));

test("a message crosses hosts straight after `up`, and its reply line leads back", async () => {
  await sendToB("ping");
  const envelope = await arrival(b, DEV, "ping");
  expect(envelope).toContain(`From: ${ORCH}@host-a\n`);
  await b.shell(DEV, "sh", "-c", replyLine(envelope, "pong"));
  expect(await arrival(a, ORCH, "pong")).toContain(`From: ${DEV}@host-b\n`);
  expect(await itemsOnB()).toEqual([]);
});

test("work and a broadcast carry the same origin", async () => {
  await workForB("first");
  await expect
    .poll(() => b.rig("queue", "list", "-A"))
    .toMatchObject([{ sourceSession: `${ORCH}@host-a`, tags: expect.arrayContaining(["from-host:host-a"]) }]);
  await a.rigAs(ORCH, "broadcast", "freeze", "--rig", "rig-b", "--host", "host-b");
  expect(await arrival(b, DEV, "freeze")).toContain(`From: ${ORCH}@host-a\n`);
});

test("a reply reaches the sender and not its namesake, and a bare name stays local", async () => {
  const hashes = await Promise.all(["host-a", "host-b"].map((host) => exec(host, "sha256sum", "rigs/shared.yaml")));
  expect(hashes[0]).toBe(hashes[1]);
  await sendToB("which of us", LEAD);
  await b.shell(DEV, "sh", "-c", replyLine(await arrival(b, DEV, "which of us"), "the asker"));
  await b.rigAs(DEV, "send", LEAD, "next door");
  await Promise.all([arrival(a, LEAD, "the asker"), arrival(b, LEAD, "next door")]);
  expect(await Promise.all([b.received(LEAD, "the asker"), a.received(LEAD, "next door")])).toEqual([[], []]);
});

test("a wrong token, a forged origin and a scrape with no token are refused", async () => {
  const add = "WRONG=not-the-token-of-this-mesh rig host add --url http://host-b:7433 --bearer-env WRONG --json";
  await expect(exec("host-a", "sh", "-c", add)).rejects.toThrow(/"unauthorized"/);
  await expect(a.rig("send", ORCH, "x", "--source", `${DEV}@host-b`)).rejects.toThrow(/"sender_forged"/);
  expect(await exec("host-a", "curl", "-s", "--noproxy", "*", "http://host-b:7433/metrics")).toContain("unauthorized");
});

test("hosts run as openrig, publish on loopback only, and reach no database but their own", async () => {
  expect(await exec("host-a", "id", "-un")).toBe("openrig");
  const [hostA, hostB, dbA, dbB, scraper] = await Promise.all(
    ["host-a", "host-b", "db-a", "db-b", "prometheus"].map(inspect),
  );
  const addresses = ({ NetworkSettings }) =>
    Object.values(NetworkSettings.Ports)
      .flatMap((port) => port ?? [])
      .map(({ HostIp }) => HostIp);
  expect([hostA, hostB, dbA, dbB, scraper].flatMap(addresses)).toEqual(["127.0.0.1", "127.0.0.1", "127.0.0.1"]);

  const probe = `net.connect({ host: process.argv[1], port: 5432, timeout: 1500 })
    .on("connect", () => process.exit(0)).on("timeout", () => process.exit(1))`;
  const reaches = ({ NetworkSettings }) =>
    exec("host-a", "node", "-e", probe, Object.values(NetworkSettings.Networks)[0].IPAddress).then(
      () => true,
      () => false,
    );
  expect(await Promise.all([dbA, dbB].map(reaches))).toEqual([true, false]);
});

test("each secret is its own random value, and none is in a seat's environment", async () => {
  const files = ["pairing", "metrics", "db"].map((name) => ["host-a", name]).concat([["host-b", "db"]]);
  const secrets = await Promise.all(files.map(([host, name]) => exec(host, "cat", `/run/secrets/${name}/secret`)));
  expect(new Set(secrets.filter((secret) => /^[0-9a-f]{64}$/.test(secret))).size).toBe(4);
  const [{ pid }] = await a.rig("ps", "--nodes", "-A");
  const environment = await exec("host-a", "cat", `/proc/${pid}/environ`);
  expect(environment).toContain("OPENRIG_SESSION_NAME=");
  for (const text of [...secrets, "/run/secrets"]) expect(environment).not.toContain(text);
});

test("the image also runs alone, on the embedded database", async () => {
  const run = ["run", "--rm", "--network", "none", "-e", "OPENRIG_HOST=127.0.0.1", HOST_IMAGE];
  expect(JSON.parse(await docker(...run, "rig", "daemon", "start", "--json"))).toMatchObject({ database: "embedded" });
});

test("Prometheus has both targets up, its rules loaded, and counters that move", async () => {
  await expect.poll(() => query("up")).toEqual({ "host-a:7433": 1, "host-b:7433": 1 });
  expect((await prometheus("rules")).groups[0].rules.map(({ name }) => name)).toContain("RigLinkDown");
  const delivered = async () => (await query('rig_messages_total{status="delivered"}'))["host-b:7433"];
  const before = await delivered();
  await sendToB("counted");
  await expect.poll(delivered).toBeGreaterThan(before);
});

test("what is sent while the network is cut arrives once, in order", async () => {
  const [network, id] = [`${PROJECT}_mesh`, await container("host-b")];
  await docker("network", "disconnect", network, id);
  for (const text of ["cut 1", "cut 2"]) expect(await sendToB(text)).toMatchObject({ status: "queued" });
  await workForB("during-the-cut");
  await expect.poll(async () => (await a.link()).status).toBe("down");
  await docker("network", "connect", "--alias", "host-b", network, id);
  await expect.poll(() => a.rig("outbox")).toEqual([]);
  await arrival(b, DEV, "cut 2");
  expect((await b.received(DEV, "\ncut ")).map((envelope) => /^cut \d/m.exec(envelope)[0])).toEqual(["cut 1", "cut 2"]);
  expect(await itemsOnB()).toEqual(["first", "during-the-cut"]);
});

test("the node outlives its database, says so meanwhile, and loses nothing", async () => {
  const startedAt = async () => (await inspect("host-b")).State.StartedAt;
  const before = await startedAt();
  await compose("stop", "db-b");
  await expect.poll(b.health).toMatchObject({ status: "unavailable" });
  const metrics = await exec("host-b", "curl", "-fsS", "--noproxy", "*", "http://127.0.0.1:7433/metrics");
  expect(metrics).toMatch(/^rig_database_up 0$/m);
  expect(metrics).not.toMatch(/^rig_message_oldest_age_seconds /m);
  expect(await sendToB("no database")).toMatchObject({ status: "queued" });
  await workForB("during-the-outage");
  await docker("start", await container("db-b"));
  await expect.poll(() => a.rig("outbox")).toEqual([]);
  await arrival(b, DEV, "no database");
  expect(await itemsOnB()).toEqual(["first", "during-the-cut", "during-the-outage"]);
  expect(await startedAt()).toBe(before);
});

test("one rig spans both hosts, with one pool and one chatroom", async () => {
  await b.rig("host", "allow", "host-a", "manage");
  await a.rig("up", "rigs/team.yaml");
  await b.rig("chatroom", "send", "team", "from b");
  expect(await a.rig("chatroom", "history", "team")).toMatchObject([{ sender: "human@host@host-b", body: "from b" }]);
  const finishedOn = async (id) => {
    await b.rig("queue", "create", "--destination", "dev-impl@team", "--id", id, "--body", id);
    await expect.poll(() => a.rig("queue", "show", id)).toMatchObject({ state: "done" });
    return (await a.rig("queue", "show", id)).host;
  };
  expect([await finishedOn("pooled-1"), await finishedOn("pooled-2")].sort()).toEqual(["host-a", "host-b"]);
});

test("a host stops cleanly, and identity, links, items and waiting messages survive `down` and `up`", async () => {
  const facts = async () => [await exec("host-a", "cat", "/run/secrets/pairing/secret"), await itemsOnB()];
  const before = await facts();
  await compose("stop", "host-b");
  expect((await inspect("host-b")).State.ExitCode).toBe(0);
  expect(await sendToB("while you were out")).toMatchObject({ status: "queued" });

  await compose("down");
  await up();
  expect(await arrival(b, DEV, "while you were out")).toContain(`From: ${ORCH}@host-a\n`);
  expect(await facts()).toEqual(before);
  expect(await Promise.all([a.health(), b.health()])).toMatchObject([
    { selfHostId: "host-a" },
    { selfHostId: "host-b" },
  ]);
  expect(await b.rig("ps", "--nodes", "--rig", "team")).toMatchObject(Array(2).fill({ sessionStatus: "running" }));
  // Each pinned the other's key, so a link that is up proves that both keys are the same as before.
  await expect.poll(a.link).toMatchObject({ id: "host-b", status: "up" });
  expect(await a.rig("events", "--kind", "host.added")).toHaveLength(1);
});
