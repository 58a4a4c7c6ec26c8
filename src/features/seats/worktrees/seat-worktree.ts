import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Git } from "../../../platform/git/git.js";
import { type Checkout, findCheckout, realPath, type WorktreeEntry } from "../../../platform/git/worktree.js";
import type { SeatPlan, WorktreeOptions } from "../spec/plan.js";

const BRANCHES = "rig/";

/** The names and places of one seat's worktree. It lies in the home, so the repository gains only a branch. */
export class SeatWorktree {
  readonly root: string;
  readonly branch: string;
  /** Holds the log of its `setup`, and how far it has been prepared. */
  readonly setupFolder: string;
  readonly options: WorktreeOptions;

  constructor(
    home: string,
    readonly seat: SeatPlan,
  ) {
    this.root = join(home, "worktrees", seat.name);
    this.setupFolder = join(home, "setup", seat.name);
    this.options = typeof seat.worktree === "object" ? seat.worktree : {};
    // A name may have dots where git allows none.
    const [member, rig] = seat.name.replaceAll(".", ",").split("@");
    this.branch = `${BRANCHES}${rig}/${member}`;
  }

  /** There until the submodules and the copied files are in. */
  get unfilledMark(): string {
    return join(this.setupFolder, "unfilled");
  }

  get hasFiles(): boolean {
    return existsSync(this.root) && readdirSync(this.root).length > 0;
  }

  /** Nothing if the folder is no checkout of its own: git would then answer for a repository around the home. */
  async checkout(git: Git): Promise<Checkout | undefined> {
    const found = await findCheckout(git.in(this.root));
    return found?.top === realPath(this.root) ? found : undefined;
  }

  entryIn(entries: WorktreeEntry[]): WorktreeEntry | undefined {
    return entries.find(({ path }) => path === realPath(this.root));
  }
}

/** How many commits up to `tip` only seats' branches have. Those do not count, or two could vouch for each other. */
export function countUnmerged(git: Git, tip: string): Promise<number> {
  const others = [`--exclude=${BRANCHES}*`, "--branches", `--exclude=*/${BRANCHES}*`, "--remotes", "--tags"];
  return git.countCommits(tip, "--not", ...others);
}

/** Gives a branch to commits that only the detached HEAD of a worktree has, and says so. */
export async function saveDetached(git: Git, tree: SeatWorktree, { head, branch }: WorktreeEntry): Promise<string[]> {
  if (!head || branch || (await git.countCommits(head, "--not", "--branches", "--remotes", "--tags")) === 0) return [];
  const saved = `${tree.branch}-saved-${head.slice(0, 7)}`;
  await git.run("branch", saved, head);
  return [`the commits that its last worktree had on no branch are now on ${saved}`];
}
