import { Git } from "./git.js";
import { lines } from "./repository.js";

export const MAIN_NAMES = ["main", "master", "trunk", "develop"];

/** Where main lines are looked for. */
const MAIN_LINES = MAIN_NAMES.flatMap((name) => [
  `refs/heads/${name}`,
  `refs/remotes/*/${name}`,
  `refs/rig/${name}`,
]).concat("refs/remotes/*/HEAD");

/**
 * Git for reading a checkout's files. Whoever works there may have written its configuration, so the filters that it
 * defines are off. The user's own, such as that of LFS, still tell a changed file from a touched one.
 */
export async function readerOf(folder: string, signal?: AbortSignal): Promise<Git> {
  const git = new Git(folder, process.env, { signal }).inert();
  const found = await git.ask("config", "-z", "--show-scope", "--get-regexp", "^filter\\.");
  const config: Record<string, string> = {};
  for (const [, scope, key = "", value = ""] of found?.matchAll(/(\w+)\0([^\n\0]*)\n?([^\0]*)\0/g) ?? [])
    config[key] = scope === "system" || scope === "global" ? value : (config[key] ?? "");
  return git.with({ config });
}

/** The tracked files that differ from HEAD, staged or not. What is uncommitted inside a submodule is not looked at. */
export async function uncommittedPaths(git: Git): Promise<string[]> {
  const flags = ["--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=dirty"];
  return (await git.run("status", ...flags)).split("\0").flatMap((entry) => entry.slice("XY ".length) || []);
}

/** The branch that is checked out in the repository's own folder. */
export const OWN_BRANCH = "main-worktree/HEAD";

/**
 * Where the work at `commit`, on the ref `name`, has left the main line or the branch that it was `begunFrom`. It is
 * `commit` itself if the main line has that.
 */
export async function findBase(
  git: Git,
  commit: string,
  name?: string,
  begunFrom?: string,
): Promise<string | undefined> {
  const [found, declared] = await Promise.all([
    git.run("for-each-ref", "--format=%(refname)", ...MAIN_LINES),
    begunFrom && git.commit(begunFrom),
  ]);
  // Work on a main line is measured only against other copies of that line.
  const own = MAIN_NAMES.find((main) => name === `refs/heads/${main}`);
  const usual = lines(found).filter((ref) => ref !== name && (!own || ref.endsWith(`/${own}`)));
  const forkFrom = async (...refs: string[]): Promise<string | undefined> =>
    refs.length > 0 ? git.ask("merge-base", commit, ...refs) : undefined;
  const fork = declared ? await forkFrom(declared, ...usual) : undefined;
  return fork ?? forkFrom(...(found ? usual : [OWN_BRANCH]));
}

/** Git knows this tree without storing it. */
export function emptyTree(git: Git): Promise<string> {
  return git.run("hash-object", "-t", "tree", "--stdin");
}

/** The LFS files and submodules that differ between two trees. */
export async function pointersBetween(git: Git, base: string, commit: string): Promise<string[]> {
  // A pointer is under 1 KiB, and a larger file then counts as binary and is not read.
  const small = git.with({ config: { "core.bigFileThreshold": "1k" } });
  const pointer = "-G^(oid sha256:[0-9a-f]{64}|Subproject commit [0-9a-f]{40,64})$";
  const flags = ["-r", "-z", "--no-renames", "--no-textconv", "--ignore-submodules=none", "--diff-filter=d", pointer];
  const found = await small.run("diff-tree", ...flags, base, commit);
  return [...found.matchAll(/:\d+ (\d+) [^\0]*\0([^\0]*)\0/g)].map(
    ([, mode, path]) => `${path} (${mode === "160000" ? "submodule" : "LFS"})`,
  );
}
