import { withoutCallerContext } from "../../api/caller-environment.js";
import type { Environment } from "../../api/environment.js";
import { diskFull, RigError } from "../../api/errors.js";
import { type Finished, type RunOptions, runProcessForBytes } from "../process/run.js";

/** Long enough to check out or fetch a large repository. */
const TIMEOUT_MS = 10 * 60_000;

export interface GitOptions extends Partial<Omit<RunOptions, "cwd" | "env">> {
  /** Set after the caller's variables have been cleaned, so they may name a repository or an index. */
  env?: Record<string, string>;
  config?: Record<string, string>;
  /** A file to read the input from, or to write the output to. */
  redirect?: ["<" | ">", path: string];
}

export function isOutOfRoom({ stderr }: Finished): boolean {
  return /No space left on device|quota exceeded|Out of diskspace/i.test(stderr);
}

/** What git gave as its reason, on one line and without its advice. */
export function reasonOf({ code, stderr }: Finished): string {
  const lines = stderr.split("\n").filter((line) => line.trim() && !line.startsWith("hint:"));
  return lines.slice(-3).join(" ").trim() || `exit code ${code}`;
}

/** The `git` program in one folder. Whoever the environment came from, it acts on that folder's repository alone. */
export class Git {
  private readonly env: Environment;

  constructor(
    readonly folder: string,
    env: NodeJS.ProcessEnv,
    private readonly options: GitOptions = {},
  ) {
    // Nobody could answer a prompt, and a read must not take the index's lock from an agent that is at work.
    this.env = { ...withoutCallerContext(env), GIT_TERMINAL_PROMPT: "0", GIT_OPTIONAL_LOCKS: "0" };
  }

  in(folder: string): Git {
    return new Git(folder, this.env, this.options);
  }

  with(more: GitOptions): Git {
    const { env, config } = this.options;
    const merged = { env: { ...env, ...more.env }, config: { ...config, ...more.config } };
    return new Git(this.folder, this.env, { ...this.options, ...more, ...merged });
  }

  /** Runs no hook, reaches no remote (as a partial clone would), sees objects as they are stored, and answers in English. */
  inert(): Git {
    const env = { GIT_ALLOW_PROTOCOL: "", GIT_NO_LAZY_FETCH: "1", GIT_NO_REPLACE_OBJECTS: "1", LC_ALL: "C" };
    return this.with({ env, config: { "core.hooksPath": "/dev/null" }, plain: true });
  }

  /** Resolves whatever the exit code. */
  async attempt(...args: string[]): Promise<Finished> {
    const finished = await this.attemptForBytes(...args);
    return { ...finished, stdout: finished.stdout.toString() };
  }

  attemptForBytes(...args: string[]): Promise<Finished<Buffer>> {
    const { timeoutMs = TIMEOUT_MS, config = {}, redirect, ...options } = this.options;
    const env = { ...this.env, ...options.env };
    // Unlike `-c`, these take a key that has an equals sign in it.
    let count = Number(env.GIT_CONFIG_COUNT ?? 0);
    for (const [key, value] of Object.entries(config)) {
      Object.assign(env, { [`GIT_CONFIG_KEY_${count}`]: key, [`GIT_CONFIG_VALUE_${count}`]: value });
      env.GIT_CONFIG_COUNT = String(++count);
    }
    // A file monitor would leave a daemon behind for each worktree.
    const argv = ["git", "-C", this.folder, "-c", "core.fsmonitor=", ...args] as const;
    const whole = redirect ? (["/bin/sh", "-c", `exec "$@" ${redirect[0]}"$0"`, redirect[1], ...argv] as const) : argv;
    return runProcessForBytes(whole, { ...options, env, cwd: "/", timeoutMs });
  }

  /** What it printed, without the last line end. Rejects with `git_failed`. */
  async run(...args: string[]): Promise<string> {
    const finished = await this.attempt(...args);
    if (finished.code === 0) return finished.stdout.replace(/\n$/, "");
    if (isOutOfRoom(finished)) throw diskFull(this.folder);
    const message = `git ${args[0]} failed in ${this.folder} (${reasonOf(finished)}).`;
    throw new RigError("git_failed", message, "Put that right.");
  }

  /** As `run`, but nothing if git says no. */
  async ask(...args: string[]): Promise<string | undefined> {
    const { code, stdout } = await this.attempt(...args);
    return code === 0 ? stdout.replace(/\n$/, "") : undefined;
  }

  /** The id of the commit that `revision` names, if it names one. */
  commit(revision: string): Promise<string | undefined> {
    return this.ask("rev-parse", "--verify", "--quiet", "--end-of-options", `${revision}^{commit}`);
  }

  /** Whether the history of `later` has `earlier`. */
  async contains(later: string, earlier: string): Promise<boolean> {
    return later === earlier || (await this.ask("merge-base", "--is-ancestor", earlier, later)) !== undefined;
  }

  /** How many commits `rev-list` gives for these arguments. */
  async countCommits(...revisions: string[]): Promise<number> {
    return Number(await this.run("rev-list", "--count", ...revisions, "--"));
  }
}
