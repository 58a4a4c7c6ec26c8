import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, cpSync, mkdirSync, realpathSync, renameSync, rmSync, symlinkSync, utimesSync } from "node:fs";
import { createServer } from "node:net";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { withoutCallerContext } from "../../src/api/caller-environment.js";
import { SeatRpc } from "../../src/api/services.js";
import { packagePath } from "../../src/base/programs.js";
import { Host } from "../support/host.js";
import { readIfThere, rigFile } from "./support.js";

let host: Host;
beforeEach(async () => {
  host = await Host.create();
});
afterEach(() => host.destroy());

const write = (name, members) => host.write(`${name}.yaml`, rigFile(name, members));
const file = (name) => readIfThere(join(host.folder, name));
const dumping = (name) => [{ id: "a", command: ["sh", "-c", `env > part; mv part ${name}.env; cat`] }];

test("a seat has nothing of the caller's repository, session or terminal, nor of the node's first caller", async () => {
  const local = execFileSync("git", ["rev-parse", "--local-env-vars"], { encoding: "utf8" }).trim().split("\n");
  const others = `GIT_AUTHOR_DATE GIT_AUTHOR_NAME GIT_EDITOR CLAUDE_CODE_SESSION_ID CODEX_THREAD_ID KITTY_LISTEN_ON NVIM
    VSCODE_GIT_ASKPASS_MAIN GIT_ASKPASS ZELLIJ npm_lifecycle_event npm_config_local_prefix npm_config_prefix INIT_CWD
    OPENRIG_RUN_ID OPENRIG_STEP OPENRIG_STEP_KEY`;
  const tied = Object.fromEntries([...local, ...others.split(/\s+/)].map((name) => [name, "callers-own"]));
  const env = { ...tied, CODEX_HOME: "kept", npm_config_registry: "kept", GIT_SSH_COMMAND: "kept" };
  await host.json(["up", write("direct", dumping("direct"))], { env });
  // With no environment of its own, a start uses the node's.
  await host.client().call(SeatRpc.up, { target: write("unattended", dumping("unattended")) });
  for (const name of ["direct.env", "unattended.env"]) {
    await expect.poll(() => file(name).match(/=kept$/gm)).toHaveLength(3);
    expect(file(name)).not.toContain("callers-own");
  }
});

test("a node that a seat's tool starts has the login that the agent hid from the tool, and not the seat's own variables", async () => {
  const member = { id: "a", command: ["cat"], env: { OWN: "seats-own" } };
  await host.json(["up", write("first", [member])], { env: { LOGIN: 'a "key" $1' } });
  await host.kill();
  await host.json(["ps"], { env: { OPENRIG_SESSION_NAME: "dev-a@first" } });
  await host.client().call(SeatRpc.up, { target: write("later", dumping("later")) });
  await expect.poll(() => file("later.env")).toContain('LOGIN=a "key" $1\n');
  expect(file("later.env")).not.toContain("seats-own");
});

test("what an enclosing program may set is kept where the user set it", () => {
  const own = { GIT_EDITOR: "vi", GIT_ASKPASS: "ask", GIT_CONFIG_COUNT: "0", GIT_AUTHOR_NAME: "Me", PAGER: "less" };
  expect(withoutCallerContext(own)).toEqual(own);
  const inHook = { GIT_AUTHOR_DATE: "@1 +0000", GIT_AUTHOR_NAME: "Someone", GIT_COMMITTER_NAME: "Me" };
  expect(withoutCallerContext(inHook)).toEqual({ GIT_AUTHOR_NAME: "Me", GIT_COMMITTER_NAME: "Me" });
});

test("a seat's SSH agent follows the newest login that is still there", async ({ onTestFinished }) => {
  const login = async (name, day) => {
    const path = join(realpathSync(host.folder), name);
    const server = createServer().listen(path);
    onTestFinished(() => void server.close());
    await once(server, "listening");
    utimesSync(path, day, day);
    return path;
  };
  const [monday, tuesday] = [await login("monday", 1), await login("tuesday", 2)];
  await host.json(["up", write("desk", dumping("desk"))], { env: { SSH_AUTH_SOCK: monday } });
  await expect.poll(() => file("desk.env")).not.toBe("");
  const [, link] = /^SSH_AUTH_SOCK=(.*)$/m.exec(file("desk.env"));
  const after = (SSH_AUTH_SOCK) => host.json(["ps"], { env: { SSH_AUTH_SOCK } }).then(() => realpathSync(link));
  expect(realpathSync(link)).toBe(monday);
  for (const offered of [tuesday, monday, link]) expect(await after(offered)).toBe(tuesday);
  rmSync(tuesday);
  expect(await after(monday)).toBe(monday);
});

test("the node and its seats go on when an upgrade replaces the folder of Node and its global packages", async () => {
  const [old, current] = ["v20.19.0", "v22.1.0"].map((version) => join(host.folder, "nvm's versions", version));
  const installed = join(old, "lib/node_modules/rigmesh");
  for (const part of ["dist/bin", "proto", "src/platform/store/migrations", "package.json"])
    cpSync(packagePath(part), join(installed, part), { recursive: true });
  symlinkSync(packagePath("node_modules"), join(installed, "node_modules"));
  mkdirSync(join(old, "bin"));
  copyFileSync(process.execPath, join(old, "bin/node"));
  const tooOld = dirname(host.write("system/node", "#!/bin/sh\necho v18.0.0\n", { mode: 0o755 }));
  const env = { ...host.env, PATH: `${old}/bin:${tooOld}:${host.env.PATH}` };
  execFileSync(join(old, "bin/node"), [join(installed, "dist/bin/rig.cjs"), "daemon", "start"], { env });
  const script =
    "until [ -e go ]; do sleep 0.05; done; rig whoami > me; $OPENRIG_HOME/libexec/node -p process.execPath > node; cat";
  await host.json(["up", write("early", [{ id: "a", command: ["sh", "-c", script] }])]);

  renameSync(old, current);
  host.write("go", "");
  await expect.poll(() => file("node")).toContain("v22.1.0/bin/node");
  expect(file("me")).toContain("dev-a@early");
  const worker = { id: "b", runtime: "worker", command: ["sh", "-c", "echo up > worker; cat"] };
  const { seats } = await host.json(["up", write("late", [{ id: "a", runtime: "stub" }, worker])]);
  expect(seats).toMatchObject([{ outcome: "fresh" }, { outcome: "fresh" }]);
  await expect.poll(() => file("worker")).toBe("up\n");
});
