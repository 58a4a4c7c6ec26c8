import { RigError } from "../../../api/errors.js";
import type { Git } from "../../../platform/git/git.js";
import { listWorktrees } from "../../../platform/git/worktree.js";
import { countUnmerged } from "../../seats/worktrees/seat-worktree.js";
import type { Folder, Snapshot } from "./snapshot.js";

/** The one of two commits that has the other. */
export async function laterCommit(git: Git, branch: string, ours: string, theirs: string): Promise<string> {
  if (await git.contains(theirs, ours)) return theirs;
  if (await git.contains(ours, theirs)) return ours;
  throw new RigError(
    "state_conflict",
    `${branch} has commits in ${git.folder} that the seat lacks, and the seat has commits that it lacks.`,
    `On that branch there, run \`git merge ${theirs.slice(0, 12)}\`.`,
  );
}

/** Gives its full name. */
export async function checkBranchName(git: Git, branch: string): Promise<string> {
  await git.run("check-ref-format", `refs/heads/${branch}`);
  return `refs/heads/${branch}`;
}

/**
 * The commit that the folder will be on. Only commits that left with the seat, which may have rebased them, are ever
 * taken off a branch. A folder that is not `isOwn`, and so a person's, changes its branch only if the seat did.
 */
export async function chooseHead(
  folder: Folder,
  ours: Snapshot,
  theirs: Snapshot,
  { base, isOwn, isWorktree }: { base: string | undefined; isOwn: boolean; isWorktree: boolean },
): Promise<string> {
  const { git, top } = folder;
  const left = base && (await git.commit(`${base}~2`));
  const { branch = "HEAD" } = theirs;
  if (ours.branch === theirs.branch) {
    if (ours.head === left || ours.head === theirs.head) return theirs.head;
    // A new worktree starts from its `base`, which may have gone on since the seat's own did.
    if (isWorktree && !base && (await countUnmerged(git, ours.head)) === 0) return theirs.head;
    return theirs.head === left ? ours.head : laterCommit(git, branch, ours.head, theirs.head);
  }
  const isKept = ours.branch !== undefined || ours.head === left || (await git.contains(theirs.head, ours.head));
  const user = (await listWorktrees(git)).find((entry) => entry.branch === branch)?.path;
  if (user)
    throw new RigError(
      "state_conflict",
      `${branch} is checked out in ${user}.`,
      "Switch that folder to another branch.",
    );
  const leftOn = base && (await git.run("show", "--no-patch", "--format=%b", base)).trim();
  if (!isKept || !(isOwn || leftOn === (ours.branch ?? ""))) {
    const message = `${top} is on ${ours.branch ?? "no branch"}, and the seat is on ${theirs.branch ?? "no branch"}.`;
    throw new RigError("state_conflict", message, "Switch one of them to the other's branch.");
  }
  const tip = theirs.branch && (await git.commit(await checkBranchName(git, theirs.branch)));
  return tip ? laterCommit(git, branch, tip, theirs.head) : theirs.head;
}

/** Touches neither the index nor a file. */
export async function moveHead({ git }: Folder, ours: Snapshot, branch: string | undefined, to: string): Promise<void> {
  if (ours.branch === branch && ours.head === to) return;
  const ref = branch === undefined ? "HEAD" : `refs/heads/${branch}`;
  await git.run("update-ref", "--no-deref", "-m", "rig move", ref, to, ...(ours.branch === branch ? [ours.head] : []));
  if (branch !== undefined && ours.branch !== branch) await git.run("symbolic-ref", "-m", "rig move", "HEAD", ref);
}
