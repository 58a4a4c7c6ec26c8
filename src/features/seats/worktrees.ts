import { execFile } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { join, resolve, sep } from "node:path";
import { promisify } from "node:util";
import { messageOf, RigError } from "../../api/errors.js";
import type { SeatPlan } from "./spec/plan.js";

const BRANCHES = "rig/";

/** A seat in its worktree, and the repository from which to make that. */
export interface Placement {
  seat: SeatPlan;
  repository?: string;
}

async function git(folder: string, env: NodeJS.ProcessEnv, ...args: string[]): Promise<string> {
  // The caller may be a git hook, whose variables name another repository.
  const own = { ...env, GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };
  const { stdout } = await promisify(execFile)("git", ["-C", folder, ...args], { env: own, maxBuffer: 2 ** 28 });
  return stdout.replace(/\n$/, "");
}

function lastLine(error: unknown): string {
  return messageOf(error).trim().split("\n").at(-1) ?? "";
}

/** The git worktrees of seats with `worktree: true`. They lie in the home, so the repository gains only a branch. */
export class Worktrees {
  constructor(private readonly home: string) {}

  /** Moves a seat's folder to the same place in its worktree. It changes nothing on disk. */
  async place(seat: SeatPlan, env: NodeJS.ProcessEnv): Promise<Placement> {
    const root = this.rootOf(seat);
    // A plan that was stored is placed already.
    if (!seat.worktree || (seat.cwd + sep).startsWith(root + sep)) return { seat };
    const refuse = (why: string, hint: string): RigError =>
      new RigError("invalid_argument", `${seat.name} has \`worktree: true\`, but ${why}.`, hint);
    const facts = await git(seat.cwd, env, "rev-parse", "--show-prefix", "--verify", "HEAD").catch((error) => {
      const why = `${seat.cwd} is not in a git repository with a commit (${lastLine(error)})`;
      throw refuse(why, "Make a first commit there, choose another folder with --cwd, or drop `worktree`.");
    });
    const shared = async (folder: string): Promise<string> =>
      git(folder, env, "rev-parse", "--path-format=absolute", "--git-common-dir").catch(() => "");
    if (existsSync(root) && (await shared(root)) !== (await shared(seat.cwd))) {
      throw refuse(`${root} is not a worktree of ${seat.cwd}`, "Move that folder away, or give the rig another name.");
    }
    return { seat: { ...seat, cwd: resolve(root, facts.split("\n")[0] ?? "") }, repository: seat.cwd };
  }

  /** Makes the worktree if it is missing: on the seat's branch if that exists, or else on a new one from HEAD. */
  async create({ seat, repository }: Placement, env: NodeJS.ProcessEnv): Promise<void> {
    if (!repository) return;
    const [root, branch] = [this.rootOf(seat), this.branchOf(seat)];
    try {
      if (!existsSync(root)) {
        // git still lists a worktree whose folder was deleted by hand.
        await git(repository, env, "worktree", "remove", root).catch(() => {});
        const known = await git(repository, env, "branch", "--list", branch);
        await git(repository, env, "worktree", "add", "--quiet", ...(known ? [root, branch] : ["-b", branch, root]));
      }
      mkdirSync(seat.cwd, { recursive: true });
    } catch (error) {
      const message = `git could not make the worktree of ${seat.name} (${lastLine(error)}).`;
      throw new RigError("folder_not_writable", message, "Put that right, and run the command again.");
    }
  }

  /** Removes a seat's worktree and branch if that loses no work. Otherwise gives a sentence that says why they stay. */
  async remove(seat: SeatPlan): Promise<string | undefined> {
    const [root, branch] = [this.rootOf(seat), this.branchOf(seat)];
    if (!existsSync(root)) return undefined;
    const run = (folder: string, ...args: string[]): Promise<string> => git(folder, process.env, ...args);
    const kept = (why: string): string => `The worktree of ${seat.name} stays at ${root}: ${why}.`;
    try {
      if (await run(root, "status", "--porcelain", "--untracked-files=normal")) return kept("it has uncommitted work");
      // Another seat's branch does not count, or two seats could vouch for each other.
      const unmerged = await run(
        root,
        "rev-list",
        "-1",
        "HEAD",
        branch,
        "--not",
        `--exclude=${BRANCHES}*`,
        "--branches",
      );
      if (unmerged) return kept(`it has commits that are not merged; its branch is ${branch}`);
      const repository = await run(root, "rev-parse", "--path-format=absolute", "--git-common-dir");
      await run(repository, "worktree", "remove", root);
      await run(repository, "branch", "-D", branch);
      return undefined;
    } catch (error) {
      return existsSync(root) ? kept(`git says "${lastLine(error)}"`) : undefined;
    }
  }

  private rootOf({ name }: SeatPlan): string {
    return join(this.home, "worktrees", name);
  }

  /** A name may have dots where git allows none. */
  private branchOf({ name }: SeatPlan): string {
    const [seat, rig] = name.replaceAll(".", ",").split("@");
    return `${BRANCHES}${rig}/${seat}`;
  }
}
