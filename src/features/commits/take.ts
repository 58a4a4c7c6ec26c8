import { RigError } from "../../api/errors.js";
import { nameSome } from "../../base/name-some.js";
import { visible } from "../../base/visible.js";
import { Git } from "../../platform/git/git.js";
import { lines, notARepository, Repository } from "../../platform/git/repository.js";
import { emptyTree, findBase, pointersBetween, uncommittedPaths } from "../../platform/git/work.js";
import { realPath } from "../../platform/git/worktree.js";
import { MOST_NOT_SENT, type StoredChange } from "./change.js";

export interface TakeOptions {
  /** The default is HEAD. */
  ref?: string | undefined;
  /** The branch that the work was begun from, if that is known. */
  base?: string | undefined;
  signal?: AbortSignal | undefined;
}

export interface Resolved {
  repository: Repository;
  commit: string;
  /** The full name of the ref, if it was named by one. */
  name: string | undefined;
  /** The folder has files, and they are to be those of the commit. */
  isCheckedOut: boolean;
}

export async function resolveRevision(folder: string, { ref = "HEAD", signal }: TakeOptions): Promise<Resolved> {
  const git = new Git(folder, process.env, { signal }).inert();
  const isPlain = /^[^-^:\p{Cc}][^\p{Cc}]{0,1000}$/u.test(ref) && !ref.includes("..");
  const where = ["--path-format=absolute", "--git-common-dir", "--is-inside-work-tree"];
  const what = [`${ref}^{commit}`, "--symbolic-full-name", "HEAD", ref, "--"];
  // HEAD has no name to give until it has a commit.
  const found = isPlain && (await git.ask("rev-parse", ...where, ...what));
  const [path = "", inside, commit, head, name] = lines(found || "").filter((line) => line !== "--");
  if (commit) {
    const isCheckedOut = inside === "true" && name === head;
    return { repository: new Repository(realPath(path), signal), commit, name, isCheckedOut };
  }
  const repository = await Repository.find(folder, signal);
  if (!repository) throw notARepository(folder);
  const unnamed = isPlain && (await git.commit(ref));
  if (unnamed) return { repository, commit: unnamed, name: undefined, isCheckedOut: false };
  const message = `${JSON.stringify(ref.slice(0, 100))} names no commit in ${folder}.`;
  throw new RigError("invalid_argument", message, "Commit the work first, or see `git branch`.");
}

export async function checkCommitted(reader: Git): Promise<void> {
  const files = await uncommittedPaths(reader);
  if (files.length === 0) return;
  throw new RigError(
    "uncommitted_changes",
    `Only commits travel, and there are uncommitted changes to ${visible(nameSome(files))}.`,
    "Commit them or put them back; `git status` shows them.",
    { files: files.slice(0, 100) },
  );
}

export async function describeChange(resolved: Resolved, declaredBase: string | undefined): Promise<StoredChange> {
  const { repository, commit, name } = resolved;
  const fork = await findBase(repository.git, commit, name, declaredBase);
  const branch = name?.startsWith("refs/heads/") ? name.slice("refs/heads/".length) : undefined;
  if (fork && fork !== commit) return { branch, ...(await changeBetween(repository.git, fork, commit)) };
  const parent = await repository.git.commit(`${commit}^`);
  return { branch, baseIsGuess: true, ...(await changeBetween(repository.git, parent, commit)) };
}

export async function changeBetween(git: Git, base: string | undefined, commit: string): Promise<StoredChange> {
  const pointers = await pointersBetween(git, base ?? (await emptyTree(git)), commit);
  const more = pointers.length - MOST_NOT_SENT;
  return { commit, base, notSent: [...pointers.slice(0, MOST_NOT_SENT), ...(more > 0 ? [`${more} more`] : [])] };
}
