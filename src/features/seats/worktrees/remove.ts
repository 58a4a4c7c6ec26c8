import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join, relative, sep } from "node:path";
import type { Git } from "../../../platform/git/git.js";
import {
  type Checkout,
  changedPaths,
  findCheckout,
  listWorktrees,
  operationIn,
  unpushedSubmodule,
  type WorktreeEntry,
} from "../../../platform/git/worktree.js";
import { countUnmerged, type SeatWorktree, saveDetached } from "./seat-worktree.js";

/**
 * Removes a seat's worktree and branch as far as that loses no work, and says what stays. `git` is in the repository.
 * `unsent` is for a worktree whose work another host has: it names the only changes that did not go there.
 */
export async function removeWorktree(git: Git, tree: SeatWorktree, unsent?: string[]): Promise<string[]> {
  const { root, branch, seat } = tree;
  const stays = (why: string, path = root): string[] => [`The worktree of ${seat.name} stays at ${path}: ${why}.`];
  const checkout = await tree.checkout(git);
  if (!checkout && tree.hasFiles) return stays("git no longer knows it, perhaps because its repository has moved");
  const commonDir = (checkout ?? (await findCheckout(git)))?.commonDir;
  if (!commonDir) return [`The branch ${branch} was not removed: its repository is no longer at ${git.folder}.`];

  const shared = git.in(commonDir);
  const entries = await listWorktrees(shared);
  const entry = tree.entryIn(entries);
  const tip = await shared.commit(`refs/heads/${branch}`);
  const unmerged = tip !== undefined && (await countUnmerged(shared, tip)) > 0;
  const notes: string[] = [];
  if (checkout && !entry) return stays("its repository lists it in another place; `git worktree repair` mends that");
  if (entry) {
    const why = await reasonToKeep(git, shared, tree, entry, checkout, unsent);
    if (why) return stays(why);
    if (checkout && unmerged && !unsent) return stays(`it has commits that are not merged; its branch is ${branch}`);
    notes.push(...(await saveDetached(shared, tree, entry)).map((note) => `${seat.name}: ${note}.`));
    if (!checkout) await rm(root, { recursive: true, force: true });
    // Without --force, git refuses any worktree that has submodules or copied files.
    await shared.run("worktree", "remove", "--force", entry.path);
  }
  await rm(tree.setupFolder, { recursive: true, force: true });
  const user = entries.find((each) => each !== entry && each.branch === branch);
  if (user) notes.push(`The branch ${branch} stays: it is checked out in ${user.path}.`);
  else if (unmerged) notes.push(`The branch ${branch} stays: it has commits that are not merged.`);
  else if (tip) await shared.run("branch", "--delete", "--force", branch);
  return notes;
}

async function reasonToKeep(
  git: Git,
  shared: Git,
  tree: SeatWorktree,
  { path, head, lock }: WorktreeEntry,
  checkout: Checkout | undefined,
  unsent: string[] | undefined,
): Promise<string | undefined> {
  if (lock !== undefined) return `it is locked${lock && ` (${lock})`}`;
  const module = await unpushedSubmodule(shared, path);
  if (module) return `a submodule has commits that are not pushed, in ${module}`;
  if (!checkout) return undefined;
  const operation = operationIn(checkout.gitDir);
  if (operation) return `it is in the middle of a ${operation}`;
  const copies = (tree.options.copy ?? []).filter((copied) => existsSync(join(path, copied)));
  const source = (copies.length > 0 && (await findCheckout(git))?.top) || git.folder;
  // A copied file is usually ignored, so git's status would not show that it was edited.
  for (const copied of copies) {
    const same = await shared.ask("diff", "--no-index", "--quiet", "--", join(source, copied), join(path, copied));
    if (same === undefined) return `its ${copied} differs from the repository's`;
  }
  const isCopy = (changed: string): boolean =>
    copies.some((copied) => relative(copied, changed).split(sep)[0] !== "..");
  if (!(unsent ?? (await changedPaths(git.in(path)))).every(isCopy)) return "it has uncommitted work";
  return head && !unsent && (await countUnmerged(shared, head)) > 0 ? "it has commits that are not merged" : undefined;
}
