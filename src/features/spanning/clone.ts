import { appendFileSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { RigError } from "../../api/errors.js";
import { Git, reasonOf } from "../../platform/git/git.js";
import { initRepository, isCommitId } from "../../platform/git/repository.js";
import { listWorktrees } from "../../platform/git/worktree.js";
import { commitsOf, type PackedRepository } from "./repositories.js";

/** Before the name of a file that is put into a clone. Git is told to ignore those. */
export const COPY_PREFIX = ".rigmesh.";

/** Written last, so a clone that a crash cut short is made again. */
function readyMark(folder: string): string {
  return join(folder, ".git", "rigmesh-ready");
}

export function isCloned(folder: string): boolean {
  return existsSync(readyMark(folder));
}

/**
 * Makes the clone, or brings its branches forward. Work may have landed in it, so nothing is ever forced. `fetch` brings
 * one commit into it. Gives warnings.
 */
export async function updateClone(
  folder: string,
  repository: PackedRepository,
  fetch: (commit: string) => Promise<unknown>,
): Promise<string[]> {
  const { head, commit, refs } = repository;
  // The clone has no remote that LFS could fetch from.
  const git = new Git(folder, process.env).inert().with({ env: { GIT_LFS_SKIP_SMUDGE: "1" } });
  const isRef = (name: string): boolean => /^refs\/[^\s\p{Cc}]+$/u.test(name);
  if (!commitsOf(repository).every(isCommitId) || !Object.keys(refs).every(isRef) || !(head === commit || head in refs))
    throw new RigError(
      "protocol_mismatch",
      "A rig's repository is not well described.",
      "Run the same rigmesh on both ends.",
    );

  const isNew = !isCloned(folder);
  if (isNew) await initRepository(folder, commit);
  for (const each of commitsOf(repository)) await fetch(each);
  if (isNew) {
    for (const [ref, tip] of Object.entries(refs)) await git.run("update-ref", ref, tip);
    await (head === commit
      ? git.run("update-ref", "--no-deref", "HEAD", commit)
      : git.run("symbolic-ref", "HEAD", head));
    await git.run("read-tree", "--reset", "-u", "HEAD");
    mkdirSync(join(folder, ".git", "info"), { recursive: true });
    appendFileSync(join(folder, ".git", "info", "exclude"), `${COPY_PREFIX}*\n`);
    writeFileSync(readyMark(folder), "");
    return [];
  }

  const warnings: string[] = [];
  for (const [ref, tip] of Object.entries(refs)) {
    const why = await advance(git, ref, tip);
    if (why) warnings.push(`${ref.replace("refs/heads/", "")} in ${folder} stays as it is: ${why}.`);
  }
  const here = await git.ask("symbolic-ref", "--quiet", "HEAD");
  if (here && here !== head) warnings.push(`${folder} stays on ${here.replace("refs/heads/", "")}.`);
  return warnings;
}

/** Gives the reason if it cannot. */
async function advance(git: Git, ref: string, tip: string): Promise<string | undefined> {
  const now = await git.commit(ref);
  if (now && ref.startsWith("refs/heads/")) {
    if (await git.contains(now, tip)) return undefined;
    if (!(await git.contains(tip, now)))
      return "it has commits that yours lacks, so fetch those first with `rig merge pull`";
  }
  const checkout = (await listWorktrees(git)).find(({ branch }) => `refs/heads/${branch}` === ref);
  const moved = await (checkout
    ? git.in(checkout.path).attempt("merge", "--ff-only", "--quiet", tip)
    : git.attempt("update-ref", "--no-deref", ref, tip, ...(ref.startsWith("refs/heads/") ? [now ?? ""] : [])));
  return moved.code === 0 ? undefined : reasonOf(moved);
}
