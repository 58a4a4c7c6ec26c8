import { existsSync, lstatSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { shortCommit } from "../../api/client/merges.js";
import { diskFull, messageOf, RigError } from "../../api/errors.js";
import { MIB } from "../../api/limits.js";
import { nameSome } from "../../base/name-some.js";
import { freeBytes } from "../../platform/files/free-space.js";
import type { Git } from "../../platform/git/git.js";
import { lines, notARepository } from "../../platform/git/repository.js";
import { removeStaleLocks } from "../../platform/git/stale-locks.js";
import {
  type Checkout,
  changedPaths,
  findCheckout,
  listWorktrees,
  operationIn,
  subfolders,
} from "../../platform/git/worktree.js";

/** With this much room, it is not worth adding up what a move writes. */
const AMPLE_BYTES = 4096 * MIB;
const BLOCK_BYTES = 4096;
/** For git's own objects, logs and index. */
const SPARE_BYTES = 4 * MIB;
/** The files in which a checkout names the branch that it has left for a while, and will set when it is done. */
const BORROWERS = { "rebase-merge/head-name": "rebase", "rebase-apply/head-name": "rebase", BISECT_START: "bisect" };

/** A branch as it is now. */
export interface Branch {
  name: string;
  tip: string | undefined;
  commonDir: string;
  /** Where it is checked out. */
  checkouts: Checkout[];
}

export async function checkRoom(...folders: string[]): Promise<void> {
  for (const folder of folders) if ((await freeBytes(folder)) < SPARE_BYTES) throw diskFull(folder);
}

export async function requireCheckout(git: Git): Promise<Checkout> {
  const found = await findCheckout(git);
  if (!found) throw notARepository(git.folder);
  return found;
}

/** `own` is the checkout that git's folder is in. */
export async function readBranch(git: Git, own: Checkout, name: string): Promise<Branch> {
  const entries = (await listWorktrees(git)).filter(({ branch, path }) => branch === name && existsSync(path));
  // A main worktree whose git folder lies elsewhere is listed under that folder.
  const isOwn = (path: string): boolean => path === own.top || path === own.gitDir;
  const found = await Promise.all(entries.map(({ path }) => (isOwn(path) ? own : requireCheckout(git.in(path)))));
  const tip = entries[0] ? entries[0].head : await git.commit(`refs/heads/${name}`);
  return { name, tip, commonDir: own.commonDir, checkouts: found };
}

function locksOf({ name, commonDir, checkouts }: Branch): string[] {
  const own = checkouts.flatMap(({ gitDir }) => ["index", "HEAD", "ORIG_HEAD"].map((file) => join(gitDir, file)));
  return [join(commonDir, "refs", "heads", name), ...own].map((file) => `${file}.lock`);
}

function busy(message: string, hint: string): RigError {
  return new RigError("branch_busy", message, hint);
}

/** Refuses a branch that someone is in the middle of changing. */
export function checkIdle(branch: Branch): void {
  const { name, commonDir, checkouts } = branch;
  for (const gitDir of [commonDir, ...subfolders(join(commonDir, "worktrees"))]) {
    for (const [file, operation] of Object.entries(BORROWERS)) {
      const borrowed = existsSync(join(gitDir, file)) && readFileSync(join(gitDir, file), "utf8").trim();
      if (borrowed === name || borrowed === `refs/heads/${name}`)
        throw busy(`A ${operation} of ${name} is under way in ${gitDir}.`, "Finish it, or abort it.");
    }
  }
  const [checkout, another] = checkouts;
  if (checkout && another)
    throw busy(`${name} is checked out in both ${checkout.top} and ${another.top}.`, "Switch one to another branch.");
  const operation = checkout && operationIn(checkout.gitDir);
  if (operation) throw busy(`A ${operation} is under way in ${checkout.top}.`, "Finish it, or abort it.");
  // Git would change the files first, and only then find that it cannot move the branch.
  const lock = locksOf(branch).find(existsSync);
  if (lock) throw busy(`Another git has locked ${lock}.`, "Let it finish. If none is running, delete that file.");
}

/** What `to` changes: each path with its new object, which is all zeros if it is deleted. */
async function changesTo(
  git: Git,
  { tip }: Branch,
  to: string,
): Promise<Array<{ path: string; object: string; isNew: boolean }>> {
  if (!tip) return [];
  const raw = await git.run("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=all", tip, to);
  return [...raw.matchAll(/:\d+ \d+ \w+ (\w+) (\w)\0([^\0]*)\0/g)].map(([, object = "", status, path = ""]) => ({
    path,
    object,
    isNew: status === "A",
  }));
}

function withFolders(path: string): string[] {
  return path === "." ? [] : [path, ...withFolders(dirname(path))];
}

function isFile(path: string): boolean {
  return existsSync(dirname(path)) && lstatSync(dirname(path)).isDirectory()
    ? lstatSync(path, { throwIfNoEntry: false })?.isDirectory() === false
    : false;
}

/** Refuses, by name, the uncommitted work that moving the branch would touch. It changes nothing. */
export async function checkNotInTheWay(git: Git, branch: Branch, to: string): Promise<void> {
  const [checkout] = branch.checkouts;
  if (!checkout) return;
  const { top } = checkout;
  const [changes, dirty] = await Promise.all([changesTo(git, branch, to), changedPaths(git.in(top))]);
  const changed = new Set(changes.map(({ path }) => path));
  const touched = new Set([...changed].flatMap(withFolders));
  const uncommitted = dirty.filter((path) => touched.has(path) || withFolders(path).some((each) => changed.has(each)));
  const ignored = changes.flatMap(({ path, isNew }) => (isNew && isFile(join(top, path)) ? path : []));
  const files = [...new Set([...uncommitted, ...ignored])];
  if (files.length === 0) return;
  throw new RigError(
    "uncommitted_changes",
    `Moving ${branch.name} would touch uncommitted work in ${top}: ${nameSome(files)}.`,
    "Commit it, stash it or move it away.",
    { files: files.slice(0, 100) },
  );
}

/** Refuses what git would only find halfway, or would not mind: too little room, and a deleted file coming back. */
export async function checkMovable(git: Git, branch: Branch, to: string): Promise<void> {
  const [checkout] = branch.checkouts;
  if (!checkout) return;
  const [changes, free] = await Promise.all([changesTo(git, branch, to), freeBytes(checkout.top)]);
  const written = changes.filter(({ object }) => /[^0]/.test(object));
  if (free < AMPLE_BYTES) {
    const input = written.map(({ object }) => `${object}\n`).join("");
    const sizes = lines(await git.with({ input }).run("cat-file", "--batch-check=%(objectsize)"));
    if (sizes.reduce((sum, size) => sum + Number(size) + BLOCK_BYTES, SPARE_BYTES) > free) throw diskFull(checkout.top);
  }
  if (written.some(({ path, isNew }) => !isNew && !isFile(join(checkout.top, path))))
    await checkNotInTheWay(git, branch, to);
}

/** Whether git refused a `moveBranch` before it had changed anything. */
export function wasRefused(error: unknown): boolean {
  return /would be overwritten|would lose|commit your changes|move or remove|Aborting|\.lock': File exists/.test(
    messageOf(error),
  );
}

/**
 * Moves a branch from its tip to a descendant, and its checkout with it. Git refuses where that would touch uncommitted
 * work. Give it a `git` that no signal aborts: one that outlives the node finishes by itself.
 */
export async function moveBranch(git: Git, branch: Branch, to: string): Promise<void> {
  const { name, tip = "", checkouts } = branch;
  const config = {
    "core.hooksPath": "/dev/null",
    "core.fsync": "reference",
    "maintenance.auto": "false",
    // The queue's merge commits are not signed.
    "merge.verifySignatures": "false",
    [`branch.${name}.mergeOptions`]: "",
  };
  const mover = git.with({ config, env: { GIT_REFLOG_ACTION: "rig merge", LC_ALL: "C" } });
  const [checkout] = checkouts;
  if (!checkout) await mover.run("update-ref", "-m", "rig merge", `refs/heads/${name}`, to, tip);
  else await mover.in(checkout.top).run("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", to);
}

/** Clears up after a `moveBranch` whose git was killed or ran out of room, so that another can finish its work. */
export async function repairMove(git: Git, branch: Branch, to: string): Promise<void> {
  const [checkout] = branch.checkouts;
  await removeStaleLocks(locksOf(branch), [git.folder, branch.commonDir, ...branch.checkouts.map(({ top }) => top)]);
  checkIdle(branch);
  if (!checkout || !branch.tip) return;
  // The files that it had written would pass for the person's own edits. Staged, they are what git expects.
  const there = git.in(checkout.top);
  const staged = new Set((await there.run("diff-index", "--cached", "--name-only", "-z", branch.tip)).split("\0"));
  const present = (await changesTo(git, branch, to)).filter(
    ({ path }) => !staged.has(path) && !/^"|\n/.test(path) && isFile(join(checkout.top, path)),
  );
  const input = present.map(({ path }) => `${path}\n`).join("");
  const objects = (await there.with({ input }).run("hash-object", "--stdin-paths")).split("\n");
  const written = present.flatMap(({ path, object }, index) => (object === objects[index] ? `${path}\0` : []));
  if (written.length > 0) await there.with({ input: written.join("") }).run("update-index", "--add", "-z", "--stdin");
}

/** Brings a branch up to `commit`, which must be in the repository. Resolves to where the branch was. */
export async function fastForward(git: Git, name: string, commit: string): Promise<string | undefined> {
  const branch = await readBranch(git, await requireCheckout(git), name);
  const { tip } = branch;
  const shared = tip && (await git.ask("merge-base", tip, commit));
  if (shared === commit) return tip;
  if (shared !== tip) {
    const message = `${name} in ${git.folder} has commits that have not landed, so it cannot follow to ${shortCommit(commit)}.`;
    throw new RigError("branch_diverged", message, "Submit them with `rig merge`, and then try again.");
  }
  checkIdle(branch);
  await checkMovable(git, branch, commit);
  await moveBranch(git, branch, commit).catch(async (error) => {
    await checkNotInTheWay(git, branch, commit);
    throw error;
  });
  return tip;
}
