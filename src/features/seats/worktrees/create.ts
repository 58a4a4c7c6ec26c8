import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { RigError } from "../../../api/errors.js";
import { shellWords } from "../../../base/shell.js";
import { type Git, reasonOf } from "../../../platform/git/git.js";
import {
  findCheckout,
  listWorktrees,
  operationIn,
  realPath,
  unpushedSubmodule,
  type WorktreeEntry,
} from "../../../platform/git/worktree.js";
import { countUnmerged, type SeatWorktree, saveDetached } from "./seat-worktree.js";

/** Git holds this lock from before it writes the first file, so it marks a worktree that a crash left half made. */
const MAKING = "rigmesh is making this worktree";

export interface Creation {
  /** What the user should know of the state that it was found in. */
  notes: string[];
  /** Takes back a worktree that was just made, in which no seat has run. */
  undo?(): Promise<void>;
}

function refuse({ seat }: SeatWorktree, why: string, hint: string): RigError {
  return new RigError("invalid_argument", `${seat.name} cannot have its worktree: ${why}.`, hint);
}

/** The commit that a new branch starts from. As in `git switch`, a name may be that of a branch of `origin`. */
export async function baseOf(git: Git, tree: SeatWorktree): Promise<string> {
  const { base } = tree.options;
  const commit = base ? ((await git.commit(base)) ?? (await git.commit(`origin/${base}`))) : await git.commit("HEAD");
  if (commit) return commit;
  if (base) throw refuse(tree, `${git.folder} has no branch, tag or commit "${base}"`, "Fetch it, or correct `base`.");
  throw refuse(tree, `${git.folder} is not in a git repository with a commit`, "Make a first commit there.");
}

/** Makes the seat's worktree unless it is there. `git` is in the repository; `isNew` says that it has just joined its rig. */
export async function createWorktree(git: Git, tree: SeatWorktree, isNew: boolean): Promise<Creation> {
  let entries = await listWorktrees(git);
  if (tree.entryIn(entries)?.lock === MAKING) {
    await discard(git, tree);
    entries = await listWorktrees(git);
  }
  if (tree.hasFiles) return { notes: await reuse(git, tree, entries, isNew) };
  const notes = await clearMissing(git, tree, entries);
  const made = await add(git, tree);
  return { ...made, notes: [...notes, ...made.notes] };
}

/** What its user or agent did in it stays as it is. */
async function reuse(git: Git, tree: SeatWorktree, entries: WorktreeEntry[], isNew: boolean): Promise<string[]> {
  const { root, branch } = tree;
  const listed = tree.entryIn(entries) !== undefined;
  let checkout = await tree.checkout(git);
  const ours = async (): Promise<boolean> => checkout?.commonDir === (await findCheckout(git))?.commonDir;
  // The two point at each other by path. One of these links breaks when the repository moves, the other with the home.
  if (checkout ? !listed && (await ours()) : listed) {
    await git.attempt("worktree", "repair", root);
    checkout = await tree.checkout(git);
  }
  if (!checkout || !(await ours())) {
    const hint = "Move that folder away, or give the rig another name.";
    throw refuse(tree, `${root} is not a worktree of ${git.folder}`, hint);
  }
  const entry = tree.entryIn(await listWorktrees(git));
  const operation = operationIn(checkout.gitDir);
  const notes = isNew ? [`it goes on in the worktree that an earlier seat left at ${root}`] : [];
  if (operation) notes.push(`its worktree is in the middle of a ${operation}`);
  else if (!entry?.head) notes.push(`the branch of its worktree, ${entry?.branch ?? branch}, has been deleted`);
  else if (entry.branch !== branch) notes.push(`its worktree is on ${entry.branch ?? "no branch"}, not on ${branch}`);
  return notes;
}

/** Git still lists a worktree whose folder was removed by hand, and keeps its HEAD and its submodules. */
async function clearMissing(git: Git, tree: SeatWorktree, entries: WorktreeEntry[]): Promise<string[]> {
  const { root, branch } = tree;
  const notes: string[] = [];
  for (const entry of entries.filter((each) => each.path === realPath(root) || each.branch === branch)) {
    const path = shellWords([entry.path]);
    if (entry.path !== realPath(root) && existsSync(entry.path)) {
      const hint = `Switch that folder to another branch, or run \`git worktree move ${path} ${shellWords([root])}\`.`;
      throw refuse(tree, `its branch, ${branch}, is checked out in ${entry.path}`, hint);
    }
    if (entry.lock !== undefined) {
      const hint = `Bring the folder back, or run \`git worktree unlock ${path}\`.`;
      throw refuse(tree, `${entry.path} has gone, and git has it locked`, hint);
    }
    const module = await unpushedSubmodule(git, entry.path);
    if (module) {
      const hint = "Fetch them from there, then move that folder away.";
      throw refuse(tree, `${entry.path} has gone, and only ${module} has the commits made in its submodule`, hint);
    }
    notes.push(...(await saveDetached(git, tree, entry)));
    if (entry.branch && entry.branch !== branch) notes.push(`its last worktree was on the branch ${entry.branch}`);
    // It is empty or missing.
    await rm(entry.path, { recursive: true, force: true });
    await git.run("worktree", "remove", entry.path);
  }
  return notes;
}

async function add(git: Git, tree: SeatWorktree): Promise<Creation> {
  const { root, branch } = tree;
  const ref = `refs/heads/${branch}`;
  const [base, before] = await Promise.all([baseOf(git, tree), git.commit(ref)]);
  const unmerged = before ? await countUnmerged(git, before) : 0;
  const notes: string[] = [];
  if (unmerged > 0) {
    const behind = await git.countCommits(`${before}..${base}`);
    notes.push(`it goes on with ${branch}, which is not merged (commits of its own: ${unmerged}; behind: ${behind})`);
  } else {
    // A branch with no work of its own would only put the seat on an old commit.
    await git.run("branch", "--force", branch, base);
  }
  const undo = async (): Promise<void> => {
    await discard(git, tree);
    await git.run("update-ref", ...(before ? [ref, before] : ["-d", ref]));
  };
  try {
    rmSync(tree.setupFolder, { recursive: true, force: true });
    mkdirSync(tree.setupFolder, { recursive: true });
    writeFileSync(tree.unfilledMark, "");
    const added = await git.attempt("worktree", "add", "--quiet", "--lock", "--reason", MAKING, root, branch);
    if (added.code !== 0 && !(await tree.checkout(git))) {
      const message = `git could not make the worktree of ${tree.seat.name} (${reasonOf(added)}).`;
      throw new RigError("folder_not_writable", message, "Put that right, and run the command again.");
    }
    // Git keeps a worktree only if it is whole. Hooks often need what `setup` has yet to install.
    if (added.code !== 0) notes.push(`the repository's post-checkout hook failed in its worktree (${reasonOf(added)})`);
    await git.run("worktree", "unlock", root);
    return { notes, undo };
  } catch (error) {
    await undo();
    throw error;
  }
}

/** Only for a worktree in which no seat has run. */
async function discard(git: Git, { root, setupFolder }: SeatWorktree): Promise<void> {
  for (const folder of [root, setupFolder]) await rm(folder, { recursive: true, force: true });
  // The second --force overrides the lock. Git may never have listed it.
  await git.attempt("worktree", "remove", "--force", "--force", realPath(root));
}
