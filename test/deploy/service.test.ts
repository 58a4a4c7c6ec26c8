import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { QueueRpc, SeatRpc } from "../../src/api/services.js";
import { serviceFor, withheldVariables } from "../../src/clients/cli/service/definition.js";
import { launchd } from "../../src/clients/cli/service/launchd.js";
import { systemd } from "../../src/clients/cli/service/systemd.js";
import { isListening } from "../../src/clients/core/start-node.js";
import { DATABASES, TOKEN } from "../support/host.js";
import { hostsForEachTest, pending, runInForeground, seats } from "./support.js";

const create = hostsForEachTest();
const CLEAN_EXIT = { code: 0, signal: null };

describe.each(DATABASES)("on the %s database", (database) => {
  test("SIGTERM under load answers or refuses every call, exits 0 and loses nothing", async () => {
    const host = await create({ database });
    const { child, exit } = await runInForeground(host);
    const client = host.client();
    const answered = [];
    const callers = Array.from({ length: 8 }, async (_, caller) => {
      for (let n = 0; ; n++) {
        const id = `item-${caller}-${n}`;
        const item = { id, destination: { seat: "human@host" }, body: "work" };
        const error = await client.call(QueueRpc.create, item, { start: false }).then(
          () => undefined,
          (thrown) => thrown,
        );
        if (error) return error.code;
        if (answered.push(id) === 100) child.kill("SIGTERM");
      }
    });
    expect(new Set(await Promise.all(callers))).toEqual(new Set(["node_unreachable"]));
    expect(await exit).toEqual(CLEAN_EXIT);
    expect(readFileSync(join(host.home, "node.log"), "utf8")).not.toMatch(/"level":"(warn|error)"/);
    // Equal, and not merely a superset: a call that was taken was also answered.
    const stored = await host.json(["queue", "list", "-A", "--limit", "100000"]);
    expect(stored.map(({ qitemId }) => qitemId).sort()).toEqual(answered.sort());
  });
});

test("SIGTERM lets a slow call finish, and does not wait for a long poll", async () => {
  const host = await create();
  const { child, exit } = await runInForeground(host);
  const client = host.client({ seat: "human@host" });
  const poll = client.call(QueueRpc.next, { count: 1, waitMs: 600_000 }, { start: false }).catch(({ code }) => code);
  // The seat counts as started once it has been quiet for a second.
  const member = `{ id: m, runtime: command, command: [sh, -c, "touch begun; exec cat"] }`;
  const target = host.write("rig.yaml", `version: "0.2"\nname: slow\npods:\n  - id: p\n    members: [${member}]\n`);
  const up = client.call(SeatRpc.up, { target }, { start: false });
  await expect.poll(() => existsSync(join(host.folder, "begun"))).toBe(true);
  child.kill("SIGTERM");
  expect(await up).toMatchObject({ rigs: [{ status: "running" }] });
  expect([await exit, await poll]).toEqual([CLEAN_EXIT, "node_unreachable"]);
});

test("a second foreground node is refused, but the service takes over and leaves seats alive", async () => {
  const host = await create();
  await host.json(["up", join(host.copyFixture("mesh"), "rig-a.yaml")]);
  const [{ pid }] = await seats(host);
  expect(await host.refusal(["daemon", "run"])).toMatchObject({ error: "node_already_running" });

  const { child, exit } = await runInForeground(host, "--service");
  expect(await host.json(["daemon", "status"])).toMatchObject({ pid: child.pid, pending: [] });
  child.kill("SIGTERM");
  expect(await exit).toEqual(CLEAN_EXIT);
  expect(await seats(host)).toMatchObject([{ pid, sessionStatus: "running" }]);
});

test("after a reboot the service restores the rigs that were up, with the variables of service.env", async () => {
  const host = await create();
  for (const name of ["rig-a", "rig-b"]) await host.json(["up", join(host.copyFixture("mesh"), `${name}.yaml`)]);
  await host.json(["down", "rig-b"]);
  await host.kill();
  host.tmux("kill-server");
  await expect.poll(() => host.processes()).toEqual([]);

  writeFileSync(join(host.home, "service.env"), `\uFEFFRIGMESH_STUB_LOG="${host.folder}/stub log"\r\n`);
  await runInForeground(host, "--service");
  await expect.poll(() => pending(host)).toEqual([]);
  expect(await seats(host)).toMatchObject([{ sessionStatus: "running" }, { sessionStatus: "stopped" }]);
  await expect.poll(() => existsSync(join(host.folder, "stub log"))).toBe(true);
});

/** Stands in for the machine's service manager, which a test must not change. It starts the node with no settings. */
function mockManager(host, { present }) {
  const node = `env -i PATH="$PATH" OPENRIG_HOME="$OPENRIG_HOME" /bin/sh "$OPENRIG_HOME/bin/rig" daemon`;
  const script = `#!/bin/sh
${present ? "" : "echo 'Failed to connect to bus' >&2; exit 1"}
case "$*" in
  *restart*|bootstrap*) ${node} run --service >/dev/null 2>&1 & ;;
  *disable*|bootout*) ${node} stop ;;
  *linger*) exit 1 ;;
esac
`;
  for (const name of ["systemctl", "loginctl", "launchctl"]) host.write(`bin/${name}`, script, { mode: 0o755 });
  host.env.PATH = `${host.folder}/bin:${host.env.PATH}`;
}

test("install saves the settings and writes a file with no secret, and uninstall undoes it", async () => {
  const host = await create();
  mockManager(host, { present: true });
  const { file, text } = await host.json(["daemon", "install", "--print"]);
  expect([existsSync(file), await isListening(host.home)]).toEqual([false, false]);
  for (const _ of ["first", "again"])
    expect(await host.json(["daemon", "install"])).toMatchObject({ file, url: host.url, pairingOpen: true });
  expect(readFileSync(file, "utf8")).toBe(text);
  expect(text).not.toMatch(new RegExp(`${TOKEN}|postgres://`));

  expect(await host.json(["daemon", "uninstall"])).toMatchObject({ removed: true });
  expect([existsSync(file), await isListening(host.home)]).toEqual([false, false]);
  expect(await host.json(["daemon", "uninstall"])).toMatchObject({ removed: false });
});

test("the service keeps where agents have their logins and history, and names the secrets that it leaves out", () => {
  const kept = {
    CLAUDE_CONFIG_DIR: "/srv/claude",
    CODEX_HOME: "/srv/codex",
    PI_CODING_AGENT_DIR: "/srv/pi",
    NODE_EXTRA_CA_CERTS: "/srv/ca.pem",
    OPENAI_BASE_URL: "https://models.example/v1",
    no_proxy: "localhost,10.0.0.0/8,.example",
  };
  const secret = {
    HTTPS_PROXY: "http://me:pw@proxy.example",
    ANTHROPIC_BASE_URL: "https://a.example/k3y",
    OPENAI_API_KEY: "k",
  };
  const env = { ...kept, ...secret, GIT_DIR: ".git" };
  expect(serviceFor("/h", env)).toMatchObject({ argv: ["/bin/sh", "/h/bin/rig", "daemon", "run", "--service"] });
  expect(serviceFor("/h", env).env).toEqual({ ...kept, OPENRIG_HOME: "/h" });
  expect(withheldVariables(env)).toEqual(Object.keys(secret));
});

test("with no service manager, install says so and changes nothing", async () => {
  const host = await (await create()).start();
  mockManager(host, { present: false });
  expect(await host.refusal(["daemon", "install"])).toMatchObject({
    error: "service_manager_failed",
    message: expect.stringContaining("Failed to connect to bus"),
  });
  expect(existsSync((await host.json(["daemon", "install", "--print"])).file)).toBe(false);
  expect((await host.json(["daemon", "status"])).pid).toBe(host.pid);
});

test.each([
  ["install", {}],
  ["start", { OPENRIG_PORT: "none" }],
])("the name that a failed first `daemon %s` was given is the host's", async (verb, env) => {
  const host = await create();
  mockManager(host, { present: false });
  expect((await host.rig(["daemon", verb], { env: { OPENRIG_HOST_NAME: "build-1", ...env } })).code).not.toBe(0);
  expect((await host.rig(["host", "id"])).stdout).toBe("build-1\n");
});

test("systemd accepts the unit of a home with an awkward name", async () => {
  const host = await create({ homeName: 'a "b" 100%z $HOME é\\' });
  const { text } = await host.json(["daemon", "install", "--print"]);
  const check = spawnSync("systemd-analyze", ["verify", host.write("rigmesh.service", text)], { encoding: "utf8" });
  if (check.error) console.warn("systemd-analyze is not installed, so the unit was not verified.");
  else expect(check.stdout + check.stderr).not.toContain("rigmesh.service");
});

test("any path stays one value in a unit and in a plist", () => {
  const awkward = fc.string({ unit: fc.constantFrom(..."a \"'\\%$&<>\n\ré;#x2") });
  fc.assert(
    fc.property(awkward, (home) => {
      const service = { name: "rigmesh", home: "/h", argv: ["/bin/node"], env: { X: home } };
      const [, word] = /^Environment="X=((?:[^"\n\r\\%]|%%|\\x[0-9a-f]{2})*)"$/m.exec(systemd(service, {}).text);
      expect(word.replace(/%%|\\x(..)/g, (_, hex) => (hex ? String.fromCharCode(`0x${hex}`) : "%"))).toBe(home);
      const [, value] = /<key>X<\/key><string>((?:[^<>&\r]|&#\d+;)*)<\/string>/.exec(launchd(service).text);
      expect(value.replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code))).toBe(home);
    }),
  );
});
