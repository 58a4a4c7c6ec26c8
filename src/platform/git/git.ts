import { withoutCallerContext } from "../../api/caller-environment.js";
import type { Environment } from "../../api/environment.js";
import { RigError } from "../../api/errors.js";
import { type Finished, runProcess } from "../process/run.js";

/** Long enough to check out or fetch a large repository. */
const TIMEOUT_MS = 10 * 60_000;

export interface GitOptions {
  timeoutMs?: number;
  signal?: AbortSignal;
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

  /** Resolves whatever the exit code. */
  attempt(...args: string[]): Promise<Finished> {
    const { timeoutMs = TIMEOUT_MS, signal } = this.options;
    // A file monitor would leave a daemon behind for each worktree.
    const argv = ["git", "-C", this.folder, "-c", "core.fsmonitor=", ...args] as const;
    return runProcess(argv, { env: this.env, cwd: "/", timeoutMs, signal });
  }

  /** What it printed, without the last line end. Rejects with `git_failed`. */
  async run(...args: string[]): Promise<string> {
    const finished = await this.attempt(...args);
    if (finished.code === 0) return finished.stdout.replace(/\n$/, "");
    const message = `git ${args[0]} failed in ${this.folder} (${reasonOf(finished)}).`;
    throw new RigError("git_failed", message, "Put that right, and run the command again.");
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

  /** How many commits `rev-list` gives for these arguments. */
  async countCommits(...revisions: string[]): Promise<number> {
    return Number(await this.run("rev-list", "--count", ...revisions, "--"));
  }
}
