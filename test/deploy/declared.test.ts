import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { TOKEN } from "../support/host.js";
import { hostsForEachTest, pending, seats } from "./support.js";

const create = hostsForEachTest();
const links = async (host) => (await host.json(["host", "ls"])).map(({ id, status, bearer }) => [id, status, bearer]);
const readiness = async (host) => (await fetch(`${host.url}/healthz?ready`)).status;
const restart = (host) => host.stop().then(() => host.start());

test("a declared peer is linked when it appears, and a list may name the host itself", async () => {
  const [a, b] = await Promise.all([create(), create()]);
  a.env.OPENRIG_PEERS = `${a.url}, 127.0.0.1:${b.port},`;
  await a.start();
  await expect.poll(() => pending(a)).toEqual([expect.stringContaining(`No rigmesh node answers at ${b.url}`)]);
  expect(await readiness(a)).toBe(503);
  expect((await fetch(`${a.url}/healthz`)).status).toBe(200);
  expect((await a.rig(["doctor"])).stdout).toContain(`the peer ${b.url}`);

  // What the node saved of its token is enough to pair with.
  delete a.env.OPENRIG_AUTH_BEARER_TOKEN;
  await Promise.all([restart(a), b.start()]);
  await expect.poll(() => readiness(a)).toBe(200);
  await expect.poll(() => links(a)).toEqual([[b.id, "up", "env:OPENRIG_AUTH_BEARER_TOKEN"]]);

  // A link needs neither its token nor its peer for the next start to be ready.
  await Promise.all([a.stop(), b.stop()]);
  await a.start();
  await expect.poll(() => readiness(a)).toBe(200);
});

test("a peer's token file is read at each try and never copied, and a removed peer stays removed", async () => {
  const theirs = "5be3907d1fa4c862e07b39d5a1c48f26";
  const [a, b] = await Promise.all([create(), create({ env: { OPENRIG_AUTH_BEARER_TOKEN: theirs } })]);
  a.write("b token", TOKEN);
  a.env.OPENRIG_PEERS = `${b.url}=./b token`;
  await b.start();
  await a.start();
  await expect.poll(() => pending(a)).toEqual([expect.stringMatching(/token/)]);
  const file = a.write("b token", `\uFEFF${theirs}\r\n`);
  await expect.poll(() => links(a)).toEqual([[b.id, "up", `file:${file}`]]);
  await expect.poll(() => pending(a)).toEqual([]);
  for (const name of ["settings.json", "node.log"])
    expect(readFileSync(join(a.home, name), "utf8")).not.toContain(theirs);

  await a.json(["host", "rm", b.id]);
  await restart(a);
  await expect.poll(() => pending(a)).toEqual([]);
  expect(await links(a)).toEqual([]);
});

test("a declared rig boots once its file is right, keeps its seats over a restart, and stays down if told", async () => {
  const host = await create({ env: { OPENRIG_RIGS: "mesh/rig-a.yaml\nmesh/late.yaml" } });
  const folder = host.copyFixture("mesh");
  await host.start();
  await expect.poll(() => pending(host)).toEqual([expect.stringContaining("There is no file")]);
  host.write("mesh/late.yaml", readFileSync(join(folder, "rig-b.yaml")));
  await expect.poll(() => pending(host)).toEqual([]);
  const [orch, dev] = await seats(host);
  expect([orch.sessionStatus, dev.sessionStatus]).toEqual(["running", "running"]);

  await host.json(["down", "rig-b"]);
  await restart(host);
  await expect.poll(() => pending(host)).toEqual([]);
  expect(await seats(host)).toMatchObject([{ pid: orch.pid }, { sessionStatus: "stopped" }]);
});

test("secrets come from files, and neither they nor their paths reach a seat", async () => {
  const host = await create();
  const secrets = {
    OPENRIG_AUTH_BEARER_TOKEN: TOKEN,
    OPENRIG_METRICS_TOKEN: "a-token-for-the-scraper",
    ...(host.env.OPENRIG_DATABASE_URL && { OPENRIG_DATABASE_URL: host.env.OPENRIG_DATABASE_URL }),
  };
  for (const [name, value] of Object.entries(secrets)) {
    delete host.env[name];
    host.env[`${name}_FILE`] = host.write(`secrets/${name}`, `${value}\n`);
  }
  const rigFile = (name) =>
    host.write(
      `${name}/rig.yaml`,
      `version: "0.2"\nname: ${name}\npods:\n  - id: p\n    members:\n      - { id: m, runtime: terminal }\n`,
    );
  host.env.OPENRIG_RIGS = rigFile("declared");
  await host.start();
  expect(await host.json(["daemon", "start"])).toMatchObject({ pairingOpen: true, pid: host.pid });
  await host.json(["up", rigFile("typed")]);
  await expect.poll(() => pending(host)).toEqual([]);
  for (const rig of ["declared", "typed"]) {
    await host.json(["send", `p-m@${rig}`, "--raw", "env > env.part; mv env.part env"]);
    const read = () => readFileSync(join(host.folder, rig, "env"), "utf8");
    await expect.poll(read).toContain(`OPENRIG_SESSION_NAME=p-m@${rig}`);
    for (const text of [...Object.entries(secrets).flat(), "OPENRIG_RIGS"]) expect(read()).not.toContain(text);
  }

  // A command that starts the node uses what was saved.
  await host.stop();
  rmSync(join(host.folder, "secrets"), { recursive: true });
  expect(await seats(host)).toHaveLength(2);
});

test.each([
  [{ OPENRIG_AUTH_BEARER_TOKEN_FILE: "empty" }, "Both OPENRIG_AUTH_BEARER_TOKEN and"],
  [{ OPENRIG_DATABASE_URL: "", OPENRIG_DATABASE_URL_FILE: "empty" }, "The file is empty"],
  [{ OPENRIG_METRICS_TOKEN_FILE: "absent" }, "does not exist"],
  [{ OPENRIG_PEERS: "ftp://127.0.0.1" }, "Entry 1 of OPENRIG_PEERS"],
  [{ OPENRIG_PEERS: `127.0.0.1:1,127.0.0.1:2=${TOKEN}` }, "Entry 2 of OPENRIG_PEERS"],
])("%j is refused", async (env, cause) => {
  const host = await create({ env });
  host.write("empty", "\n");
  const { message } = await host.refusal(["daemon", "start"]);
  expect(message).toContain(cause);
  expect(message).not.toContain(TOKEN);
});
