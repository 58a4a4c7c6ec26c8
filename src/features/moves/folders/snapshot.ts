// Paths here are as git prints them with `core.quotePath`, which it also reads, so any name survives.
import { lstat, readFile } from "node:fs/promises";
import { join, relative } from "node:path";
import { RigError } from "../../../api/errors.js";
import { holdsSecrets } from "../../../base/secret-files.js";
import { Git } from "../../../platform/git/git.js";
import { type Checkout, findCheckout, operationIn, realPath } from "../../../platform/git/worktree.js";
import { mergeBlocks } from "../../seats/managed-blocks.js";

const AUTHOR = { GIT_AUTHOR_NAME: "rigmesh", GIT_AUTHOR_EMAIL: "rigmesh@localhost" };
const COMMITTER = { GIT_COMMITTER_NAME: "rigmesh", GIT_COMMITTER_EMAIL: "rigmesh@localhost" };
/** LFS would store a changed file on this host alone, and leave a pointer to travel. */
const NO_LFS = { "filter.lfs.clean": "", "filter.lfs.process": "", "filter.lfs.required": "false" };
const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };

/** A checkout in which seats work. */
export interface Folder extends Checkout {
  git: Git;
  rig: string;
  /** Files and folders that never leave this host, beside the usual secrets. */
  local: string[];
  /** The files that hold the rig's guidance, which each host writes for itself. */
  guidance: string[];
}

export interface Snapshot {
  /** It has the files, and the branch as its message's body. Its parent has the index, and that one's parent is `head`. */
  commit: string;
  head: string;
  branch?: string | undefined;
}

/** Nothing unless `cwd` is in a repository that has a commit. */
export async function openFolder(
  cwd: string,
  parts: Pick<Folder, "rig" | "local" | "guidance">,
): Promise<Folder | undefined> {
  const config = { "core.quotePath": "true", "commit.gpgSign": "false", "submodule.recurse": "false" };
  const git = new Git(cwd, process.env, { config, env: { ...AUTHOR, ...COMMITTER } }).inert();
  const [checkout, head] = await Promise.all([findCheckout(git), git.commit("HEAD")]);
  return checkout && head ? { ...checkout, ...parts, git: git.in(checkout.top) } : undefined;
}

/** The bytes of a path's name. */
export function unquote(path: string): Buffer {
  if (!path.startsWith('"')) return Buffer.from(path);
  const byte = (_: string, code: string): string =>
    code.length === 3 ? String.fromCharCode(Number.parseInt(code, 8)) : (ESCAPES[code] ?? code);
  return Buffer.from(path.slice(1, -1).replace(/\\([0-7]{3}|.)/g, byte), "latin1");
}

export async function onDisk({ top }: Folder, path: string): Promise<"folder" | "file" | undefined> {
  const found = await lstat(Buffer.concat([Buffer.from(`${top}/`), unquote(path)])).catch(() => undefined);
  return found && (found.isDirectory() ? "folder" : "file");
}

/** `entries` gives each path as `MODE ID`, with a mode of zeros for one that goes. */
export async function setEntries(git: Git, entries: Iterable<[path: string, entry: string]>): Promise<void> {
  const lines = [...entries].map(([path, entry]) => `${entry}\t${path}\n`);
  // Removals first, so that a file can take the place of a folder.
  if (lines.length > 0) await git.with({ input: lines.sort().join("") }).run("update-index", "--index-info");
}

/** A rebase or a merge keeps its state outside the index and the files. */
export function checkSettled({ top, gitDir }: Checkout): void {
  const operation = operationIn(gitDir);
  if (!operation) return;
  throw new RigError("state_conflict", `${top} is in the middle of a ${operation}.`, "Finish it or abort it first.");
}

async function withoutGuidance({ top, rig }: Folder, index: Git, path: string, absent: string): Promise<string> {
  const text = mergeBlocks(await readFile(join(top, String(unquote(path))), "latin1"), rig, new Map());
  if (text === "") return absent;
  const input = Buffer.from(text, "latin1");
  return `100644 ${await index.with({ input }).run("hash-object", "-w", "--stdin", `--path=${unquote(path)}`)}`;
}

/**
 * Commits the folder's index and its files that are not ignored, and changes neither. `index` is from
 * `withScratchIndex`, and has those files afterwards. `left` names the changes that are not in the commits.
 */
export async function takeSnapshot(folder: Folder, index: Git): Promise<Snapshot & { left: string[] }> {
  checkSettled(folder);
  const status = await index.run("status", "--porcelain=v2", "--branch", "--no-renames", "--untracked-files=all");
  const head = /^# branch\.oid (.*)$/m.exec(status)?.[1] ?? "";
  const branch = /^# branch\.head (?!\(detached\)$)(.*)$/m.exec(status)?.[1];
  const fromTop = (paths: string[]): string[] => paths.map((path) => relative(folder.top, realPath(path)));
  const [local, guidance] = [fromTop(folder.local), fromTop(folder.guidance)];
  const unstaged = new Map<string, string>();
  const [changed, guided, left]: [string[], string[], string[]] = [[], [], []];
  for (const line of status.split("\n")) {
    if (line.startsWith("u "))
      throw new RigError("state_conflict", `${folder.top} has unresolved conflicts.`, "Resolve them first.");
    const [, states = "??", module = "N", mode, id, path] =
      /^(?:\?|1 (..) (\S+) (\d+) \d+ \d+ (\w+) \w+) (.*)$/.exec(line) ?? [];
    if (path === undefined) continue;
    const name = String(unquote(path));
    const isLocal = holdsSecrets(name) || local.some((each) => each === "" || `${name}/`.startsWith(`${each}/`));
    if (isLocal && mode) unstaged.set(path, `${mode} ${id}`);
    // A name that ends in a slash is a repository of its own.
    if (isLocal || name.endsWith("/") || (module.startsWith("S") && states[1] !== ".")) left.push(name);
    else if (states[1] !== ".") changed.push(path);
    if (!isLocal && guidance.includes(name) && (await onDisk(folder, path))) guided.push(path);
  }
  const commitIndex = async (parent: string, subject: string): Promise<string> =>
    index.run("commit-tree", "-p", parent, "-m", subject, await index.run("write-tree"));

  await setEntries(index, unstaged);
  const staged = await commitIndex(head, "The index of a folder that moves");
  if (changed.length > 0) {
    const adding = index.with({ input: changed.map((path) => `${path}\n`).join(""), config: NO_LFS });
    await adding.run("update-index", "--add", "--remove", "--replace", "--stdin");
  }
  for (const path of guided)
    await setEntries(index, [[path, await withoutGuidance(folder, index, path, `0 ${head.replace(/./g, "0")}`)]]);
  return {
    commit: await commitIndex(staged, `The files of a folder that moves\n\n${branch ?? ""}`),
    head,
    branch,
    left,
  };
}
