import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Git } from "./git.js";

/** Where a checkout and its repository lie. All are real paths. */
export interface Checkout {
  top: string;
  /** Holds this checkout's own HEAD and index. */
  gitDir: string;
  /** Holds the objects and branches, which all of a repository's worktrees share. */
  commonDir: string;
}

/** A worktree as its repository lists it. Its folder may have gone. */
export interface WorktreeEntry {
  path: string;
  /** Absent on a branch that has no commit. */
  head?: string;
  /** Absent if HEAD is detached. */
  branch?: string;
  /** The reason, which may be empty. */
  lock?: string;
}

/** By the file that shows it, what a checkout can be in the middle of. */
const OPERATIONS = {
  "rebase-merge": "rebase",
  "rebase-apply": "rebase",
  MERGE_HEAD: "merge",
  CHERRY_PICK_HEAD: "cherry-pick",
  REVERT_HEAD: "revert",
  BISECT_LOG: "bisect",
};

/** As git prints it, for a path that need not exist. */
export function realPath(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : join(realPath(dirname(path)), basename(path));
}

/** The checkout that git's folder is in, if any. */
export async function findCheckout(git: Git): Promise<Checkout | undefined> {
  const paths = await git.ask(
    "rev-parse",
    "--path-format=absolute",
    "--show-toplevel",
    "--git-dir",
    "--git-common-dir",
  );
  const [top, gitDir, commonDir] = paths?.split("\n").map(realPath) ?? [];
  return top && gitDir && commonDir ? { top, gitDir, commonDir } : undefined;
}

export async function listWorktrees(git: Git): Promise<WorktreeEntry[]> {
  const blocks = (await git.run("worktree", "list", "--porcelain")).split("\n\n");
  return blocks.map((block) => {
    const field = (pattern: RegExp): string | undefined => pattern.exec(block)?.[1];
    return {
      path: realPath(field(/^worktree (.*)/) ?? ""),
      head: field(/^HEAD (?!0+$)(.*)/m),
      branch: field(/^branch refs\/heads\/(.*)/m),
      lock: field(/^locked ?(.*)/m),
    };
  });
}

export function operationIn(gitDir: string): string | undefined {
  return Object.entries(OPERATIONS).find(([file]) => existsSync(join(gitDir, file)))?.[1];
}

/** The paths, from the top, that differ from HEAD or are neither tracked nor ignored. */
export async function changedPaths(git: Git): Promise<string[]> {
  const flags = ["--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none"];
  const entries = (await git.run("status", ...flags)).split("\0").filter(Boolean);
  return entries.map((entry) => entry.slice("XY ".length));
}

export function subfolders(folder: string): string[] {
  const entries = existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : [];
  return entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(folder, name));
}

/** A submodule's name may have slashes, and it may have submodules of its own. */
function repositoriesUnder(folder: string): string[] {
  return subfolders(folder).flatMap((each) =>
    existsSync(join(each, "HEAD")) ? [each, ...repositoriesUnder(join(each, "modules"))] : repositoriesUnder(each),
  );
}

/**
 * The repository of a submodule of the worktree at `path` that has commits which no remote has. It lies in that
 * worktree's own git folder, so removing the worktree would lose them, also after its checkout has gone.
 */
export async function unpushedSubmodule(git: Git, path: string): Promise<string | undefined> {
  const gitDirs = subfolders(await git.run("rev-parse", "--path-format=absolute", "--git-path", "worktrees"));
  const own = gitDirs.filter((gitDir) => {
    const link = join(gitDir, "gitdir");
    return existsSync(link) && realPath(dirname(resolve(gitDir, readFileSync(link, "utf8").trim()))) === path;
  });
  for (const module of own.flatMap((gitDir) => repositoriesUnder(join(gitDir, "modules")))) {
    // The work tree in its config may have gone.
    const where = [`--git-dir=${module}`, `--work-tree=${module}`];
    if (await git.run(...where, "rev-list", "-1", "--all", "--not", "--remotes", "--tags", "--")) return module;
  }
  return undefined;
}
