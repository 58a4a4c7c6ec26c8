import { cpSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { withoutVariables } from "../../../api/environment.js";
import { RigError } from "../../../api/errors.js";
import { socketPath } from "../../../api/home.js";
import { packagePath } from "../../../base/programs.js";
import { programCommand } from "../../../platform/process/node-command.js";
import { runProcess } from "../../../platform/process/run.js";

/** The first command creates a database, which is slow on a small machine. */
const COMMAND_TIMEOUT_MS = 180_000;
const TMUX_TIMEOUT_MS = 10_000;

/** A host in a temporary folder, on a free port, driven through the same command that a user runs. */
export class ThrowawayHost {
  /** Where its commands are typed. */
  readonly folder: string;
  readonly env: NodeJS.ProcessEnv;
  readonly #home: string;
  readonly #running: Promise<unknown>[] = [];

  constructor(
    readonly id: string,
    parent: string,
  ) {
    this.folder = join(parent, id, "work");
    this.#home = join(parent, id, "home");
    cpSync(packagePath("fixtures", "mesh"), this.folder, { recursive: true });
    const inherited = withoutVariables(
      process.env,
      Object.keys(process.env).filter((name) => /^(OPENRIG|GIT)_/.test(name)),
    );
    const own = { OPENRIG_HOME: this.#home, OPENRIG_HOST_NAME: id, OPENRIG_PORT: "0" };
    // The user's git settings could run their hooks, or ask for a signing key.
    const gitConfig = join(parent, id, "gitconfig");
    writeFileSync(gitConfig, "[user]\nname = you\nemail = you@localhost\n");
    this.env = { ...inherited, ...own, GIT_CONFIG_GLOBAL: gitConfig, GIT_CONFIG_NOSYSTEM: "1" };
  }

  /** Resolves to all that the command printed. `seat` runs it as that seat. */
  async rig(args: string[], seat?: string): Promise<string> {
    const options = { cwd: this.folder, env: { ...this.env, OPENRIG_SESSION_NAME: seat } };
    const running = runProcess([...programCommand("rig"), ...args], { ...options, timeoutMs: COMMAND_TIMEOUT_MS });
    this.#running.push(running);
    const { code, stdout, stderr } = await running;
    if (code !== 0) {
      const message = `On ${this.id}, \`rig ${args.join(" ")}\` failed: ${`${stderr}${stdout}`.trim()}`;
      throw new RigError("internal", message, "Run `rig doctor` to see what this machine lacks.");
    }
    return `${stderr}${stdout}`.trimEnd();
  }

  async json<T>(args: string[], seat?: string): Promise<T> {
    return JSON.parse((await this.rig([...args, "--json"], seat)).split("\n").at(-1) ?? "");
  }

  async destroy(): Promise<void> {
    await Promise.allSettled(this.#running);
    await this.rig(["daemon", "stop"]).catch(() => {});
    const socket = socketPath(this.#home, "tmux.sock");
    await runProcess(["tmux", "-S", socket, "kill-server"], { timeoutMs: TMUX_TIMEOUT_MS }).catch(() => {});
    rmSync(dirname(socket), { recursive: true, force: true, maxRetries: 3 });
  }
}
