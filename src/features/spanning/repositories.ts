import { basename, dirname, relative } from "node:path";
import { RigError } from "../../api/errors.js";
import { sha256 } from "../../base/secrets.js";
import { Git } from "../../platform/git/git.js";
import { findCheckout, realPath } from "../../platform/git/worktree.js";
import type { RigPlan } from "../seats/spec/plan.js";

/** A repository that travels with a rig. */
export interface PackedRepository {
  /** Its folder on the host that read the rig's file. */
  top: string;
  /** Of its clones' folders. */
  name: string;
  /** The branch that is checked out, or the commit if none is. */
  head: string;
  commit: string;
  /** The commit of each ref that the rig needs, by its full name. */
  refs: Record<string, string>;
}

export interface Repositories {
  repositories: PackedRepository[];
  /** For each of the plan's folders that lies in one of them: its index, and the path from its top. */
  folders: Record<string, { repository: number; prefix: string }>;
}

export function commitsOf({ commit, refs }: PackedRepository): string[] {
  return [...new Set([commit, ...Object.values(refs)])];
}

/** Those that the seats work in. Of `others`, a folder is only placed in one of those, and brings no repository along. */
export async function describeRepositories(plan: RigPlan, others: string[], host: string): Promise<Repositories> {
  const seats = plan.seats.filter(({ ownFolder }) => !ownFolder);
  const working = new Set(
    plan.seats.length === 0 ? [plan.merge?.folder ?? dirname(plan.file)] : seats.map(({ cwd }) => cwd),
  );
  const found: Repositories = { repositories: [], folders: {} };
  for (const folder of new Set([...working, ...others])) {
    const git = new Git(folder, process.env).inert();
    // Without git there is no repository to send.
    const top = (await findCheckout(git).catch(() => undefined))?.top;
    const commit = top && (await git.commit("HEAD"));
    if (!top || !commit) continue;
    if (working.has(folder) && !found.repositories.some((known) => known.top === top)) {
      const name = `${basename(top)
        .replace(/[^\w.-]|^\./g, "_")
        .slice(0, 60)}-${sha256(`${host}:${top}`).slice(0, 8)}`;
      const branch = await git.ask("symbolic-ref", "--quiet", "HEAD");
      found.repositories.push({ top, name, head: branch ?? commit, commit, refs: branch ? { [branch]: commit } : {} });
    }
    const repository = found.repositories.findIndex((known) => known.top === top);
    if (repository >= 0) found.folders[folder] = { repository, prefix: relative(top, realPath(folder)) };
  }

  const wanted = new Map<string, { folder: string; revision: string }>();
  const want = (folder: string, revision: string): unknown => wanted.set(`${folder} ${revision}`, { folder, revision });
  for (const { cwd, worktree } of seats) if (typeof worktree === "object" && worktree.base) want(cwd, worktree.base);
  if (plan.merge) want(plan.merge.folder, plan.merge.into);
  for (const { folder, revision } of wanted.values()) {
    const repository = found.repositories[found.folders[folder]?.repository ?? -1];
    if (repository) await addRef(repository, revision);
  }
  return found;
}

/** So that the revision means the same in a clone. */
async function addRef({ top, refs }: PackedRepository, revision: string): Promise<void> {
  const git = new Git(top, process.env).inert();
  const meant = (await git.commit(revision)) ? revision : `origin/${revision}`;
  const commit = await git.commit(meant);
  if (!commit) {
    const message = `${top} has no branch, tag or commit "${revision}".`;
    throw new RigError("invalid_argument", message, "Fetch it, or correct the rig file.");
  }
  const ref = await git.ask("rev-parse", "--symbolic-full-name", "--verify", "--quiet", "--end-of-options", meant);
  refs[ref?.startsWith("refs/") ? ref : `refs/rig-bases/${commit}`] = commit;
}

/** Those of `paths` that a commit has, each as its mode, its content's id, a tab and its path. */
export async function entriesOf(top: string, commit: string, paths: string[]): Promise<string[]> {
  const git = new Git(top, process.env).inert().with({ env: { GIT_LITERAL_PATHSPECS: "1" } });
  return (await git.ask("ls-tree", "-z", commit, "--", ...paths))?.split("\0").filter(Boolean) ?? [];
}

/** Sentences on what a clone will lack. */
export async function whatStays(top: string, commit: string): Promise<string[]> {
  const git = new Git(top, process.env).inert();
  const [changed, submodules, attributes] = await Promise.all([
    git.ask("status", "--porcelain", "--untracked-files=no", "--ignore-submodules"),
    entriesOf(top, commit, [".gitmodules"]),
    git.ask("cat-file", "blob", `${commit}:.gitattributes`),
  ]);
  return [
    changed ? `${top} has uncommitted changes, and only its commits go to other hosts.` : [],
    submodules.length > 0
      ? `The submodules of ${top} do not travel: a worktree fetches them from their own addresses.`
      : [],
    attributes?.includes("filter=lfs") ? `The LFS files of ${top} travel only as pointers.` : [],
  ].flat();
}
