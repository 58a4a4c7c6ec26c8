import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { socketPath } from "../../src/api/home.js";
import { packagePath, programPath } from "../../src/base/programs.js";
import { Client } from "../../src/clients/core/client.js";
import { isListening, isRunning } from "../../src/clients/core/start-node.js";
import { nodeStatus } from "../../src/clients/core/stop-node.js";
import { freePort } from "./ports.js";
import { createDatabase, dropDatabase } from "./postgres.js";

export const TOKEN = "8d41f7a2c95e03b6d7e2941ac05fb38e";

/** The kinds of database that this machine can test, for `describe.each`. */
export const DATABASES = process.env.RIG_TEST_POSTGRES ? ["embedded", "server"] : ["embedded"];

/** A real host in a folder of its own, driven through the built command. */
export class Host {
  id = "";
  pid = 0;
  /** The `rig` that drives it. */
  program = programPath("rig");
  /** A command that runs `rig` for it, as in another network namespace. */
  launcher = [];
  #clients = [];
  #ownDatabase;

  /**
   * A host whose node has not run yet. `database` is "embedded" (a copy of the template), "fresh" (embedded, made by
   * the node), "server" or a URL. The default is the server if there is one, as it starts faster.
   */
  static async create({ database = DATABASES.at(-1), env = {}, homeName = "home" } = {}) {
    const folder = mkdtempSync(join(tmpdir(), "rig-"));
    const host = new Host(folder, join(folder, homeName), await freePort());
    mkdirSync(host.home, { recursive: true });
    if (database === "embedded")
      cpSync(process.env.RIG_TEST_TEMPLATE, join(host.home, "database"), { recursive: true });
    else if (database === "server")
      host.env.OPENRIG_DATABASE_URL = host.#ownDatabase = await createDatabase(process.env.RIG_TEST_POSTGRES);
    else if (database !== "fresh") host.env.OPENRIG_DATABASE_URL = database;
    Object.assign(host.env, env);
    return host;
  }

  static async start(options) {
    return (await Host.create(options)).start();
  }

  constructor(folder, home, port) {
    /** The working directory of its commands. */
    this.folder = folder;
    this.home = home;
    this.port = port;
    this.url = `http://127.0.0.1:${port}`;
    this.env = {
      PATH: process.env.PATH,
      HOME: folder,
      LANG: "C.UTF-8",
      SHELL: "/bin/sh",
      OPENRIG_HOME: home,
      OPENRIG_PORT: String(port),
      OPENRIG_AUTH_BEARER_TOKEN: TOKEN,
    };
  }

  spawn(args, { env = {}, ...options } = {}) {
    const [command, ...rest] = [...this.launcher, process.execPath, this.program, ...args];
    return spawn(command, rest, {
      cwd: this.folder,
      env: { ...this.env, ...env },
      ...options,
    });
  }

  /** Runs `rig`, and resolves to `{ code, stdout, stderr }` whatever the outcome. */
  async rig(args, { input = "", ...options } = {}) {
    const child = this.spawn(args, options);
    child.stdin.on("error", () => {}).end(input);
    const text = async (stream) => Buffer.concat(await stream.toArray()).toString();
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
    return { code, stdout, stderr };
  }

  /** Runs `rig … --json`, which must exit with `code`, and resolves to what it printed. */
  async json(args, { code = 0, ...options } = {}) {
    const result = await this.rig([...args, "--json"], options);
    if (result.code !== code)
      throw new Error(`rig ${args.join(" ").slice(0, 200)} exited ${result.code}: ${result.stdout}${result.stderr}`);
    return JSON.parse(result.stdout);
  }

  /** The failure of a command that must be refused. */
  refusal(args, options) {
    return this.json(args, { code: 1, ...options });
  }

  /** A client in this process, closed with the host. `seat` makes it act as that seat, from outside it. */
  client({ seat, env = {}, ...options } = {}) {
    const client = new Client({ env: { ...this.env, OPENRIG_SESSION_NAME: seat, ...env }, ...options });
    this.#clients.push(client);
    return client;
  }

  async start() {
    ({ selfHostId: this.id, pid: this.pid } = await this.json(["daemon", "start"]));
    return this;
  }

  stop() {
    return this.json(["daemon", "stop"]);
  }

  /** Sets the node's clock this far ahead of the machine's. The first call must come before the node starts. */
  shiftClock(offsetMs) {
    this.env.RIGMESH_CLOCK_FILE = this.write("clock-offset", String(offsetMs));
  }

  /** Sends the node SIGKILL, and waits until it has gone. */
  async kill() {
    if (!(await isListening(this.home))) return;
    // A command may have started another node since `start`; a frozen one would not answer.
    if (this.pid && isRunning(this.pid)) process.kill(this.pid, "SIGCONT");
    const status = await nodeStatus(this.client());
    if (status) process.kill(status.pid, "SIGKILL");
    this.pid = 0;
    while (await isListening(this.home)) await sleep(10);
  }

  link(other, url = other.url) {
    return this.json(["host", "add", "--url", url, "--bearer-env", "OPENRIG_AUTH_BEARER_TOKEN"]);
  }

  /** Writes a file under the host's folder, and returns its path. */
  write(path, content, options) {
    const file = join(this.folder, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content, options);
    return file;
  }

  /** Copies a folder of `fixtures/` under the host's folder, and returns the copy's path. */
  copyFixture(name) {
    const copy = join(this.folder, name);
    if (!existsSync(copy)) cpSync(packagePath("fixtures", name), copy, { recursive: true });
    return copy;
  }

  tmux(...args) {
    return spawnSync("tmux", ["-S", socketPath(this.home, "tmux.sock"), ...args], { encoding: "utf8" }).stdout;
  }

  /** Ends the node and its seats, removes the folder, and fails if any process of this host is left. */
  async destroy() {
    await this.kill();
    await Promise.all(this.#clients.map((client) => client.close()));
    this.tmux("kill-server");
    for (let attempt = 0; attempt < 200 && this.processes().length > 0; attempt++) await sleep(50);
    const left = this.processes();
    for (const pid of left) process.kill(pid, "SIGKILL");
    const alias = dirname(socketPath(this.home, "node.sock"));
    for (const path of [alias, this.folder]) rmSync(path, { recursive: true, force: true, maxRetries: 3 });
    // Files that go before they were written back cost the disk nothing.
    if (this.#ownDatabase) await dropDatabase(this.#ownDatabase);
    if (left.length > 0) throw new Error(`processes ${left.join(", ")} outlived their host`);
  }

  /** The pids of everything that this host started, where the system can tell. */
  processes() {
    const mark = `OPENRIG_HOME=${this.home}`;
    const pids = existsSync("/proc") ? readdirSync("/proc").filter((entry) => /^\d+$/.test(entry)) : [];
    return pids.map(Number).filter((pid) => {
      try {
        return spawnedWith(pid).includes(mark);
      } catch {
        return false;
      }
    });
  }
}

function spawnedWith(pid) {
  return readFileSync(`/proc/${pid}/environ`, "utf8").split("\0");
}
