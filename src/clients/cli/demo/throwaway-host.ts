import { execFile } from "node:child_process";
import { cpSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { withoutVariables } from "../../../api/environment.js";
import { RigError } from "../../../api/errors.js";
import { socketPath } from "../../../api/home.js";
import { packagePath, programPath } from "../../../base/programs.js";

/** A host in a temporary folder, on a free port, driven through the same command that a user runs. */
export class ThrowawayHost {
  readonly #folder: string;
  readonly #running: Promise<unknown>[] = [];
  readonly #env: NodeJS.ProcessEnv;

  constructor(
    readonly id: string,
    parent: string,
    token: string,
  ) {
    this.#folder = join(parent, id);
    cpSync(packagePath("fixtures", "mesh"), this.#folder, { recursive: true });
    const inherited = withoutVariables(
      process.env,
      Object.keys(process.env).filter((name) => name.startsWith("OPENRIG_")),
    );
    const own = { OPENRIG_HOME: this.home, OPENRIG_HOST_NAME: id, OPENRIG_PORT: "0", OPENRIG_AUTH_BEARER_TOKEN: token };
    this.#env = { ...inherited, ...own };
  }

  get home(): string {
    return join(this.#folder, "home");
  }

  /** Resolves to all that the command printed. `seat` runs it as that seat. */
  async rig(args: string[], seat?: string): Promise<string> {
    const options = { cwd: this.#folder, env: { ...this.#env, OPENRIG_SESSION_NAME: seat } };
    const running = promisify(execFile)(process.execPath, [programPath("rig"), ...args], options);
    this.#running.push(running);
    const { stdout, stderr } = await running.catch((error) => {
      const said = `${error.stderr ?? ""}${error.stdout ?? ""}`.trim() || error.message;
      throw new RigError(
        "internal",
        `On ${this.id}, \`rig ${args.join(" ")}\` failed: ${said}`,
        "Run `rig doctor` to see what this machine lacks.",
      );
    });
    return `${stderr}${stdout}`.trimEnd();
  }

  async json<T>(args: string[], seat?: string): Promise<T> {
    return JSON.parse((await this.rig([...args, "--json"], seat)).split("\n").at(-1) ?? "");
  }

  async destroy(): Promise<void> {
    await Promise.allSettled(this.#running);
    await this.rig(["daemon", "stop"]).catch(() => {});
    const socket = socketPath(this.home, "tmux.sock");
    await promisify(execFile)("tmux", ["-S", socket, "kill-server"]).catch(() => {});
    rmSync(dirname(socket), { recursive: true, force: true, maxRetries: 3 });
  }
}
