import { join } from "node:path";
import { RigError } from "../../../api/errors.js";
import type { FolderSnapshot } from "../../../api/gen/rigmesh/v1/moves.js";
import { nameSome } from "../../../base/name-some.js";
import type { Git } from "../../../platform/git/git.js";
import { withScratchIndex } from "../../../platform/git/scratch-index.js";
import { realPath } from "../../../platform/git/worktree.js";
import { writeGuidance } from "../../seats/guidance.js";
import { chooseHead, moveHead } from "./branches.js";
import { lastShared, remember } from "./lineage.js";
import { mergePath } from "./merge.js";
import { type Folder, onDisk, setEntries, takeSnapshot, unquote } from "./snapshot.js";

/** By path, as `MODE ID`. */
type Entries = Map<string, string>;

/** Reads trees as their differences from one commit, so the work grows with the changes and not with the repository. */
class Trees {
  readonly #origin: Entries = new Map();

  constructor(
    private readonly git: Git,
    private readonly from: string,
  ) {}

  get paths(): string[] {
    return [...this.#origin.keys()];
  }

  /** Ask the result only about `paths`, once all trees have been read. */
  async read(commit: string): Promise<(path: string) => string> {
    const entries: Entries = new Map();
    const diff = commit === this.from ? "" : await this.git.run("diff-tree", "-r", "--no-renames", this.from, commit);
    for (const [, oldMode, mode, oldId, id, path = ""] of diff.matchAll(/^:(\d+) (\d+) (\w+) (\w+) \w\t(.*)$/gm)) {
      this.#origin.set(path, `${oldMode} ${oldId}`);
      entries.set(path, `${mode} ${id}`);
    }
    return (path) => entries.get(path) ?? this.#origin.get(path) ?? "";
  }
}

function isAbsent(entry: string): boolean {
  return entry.startsWith("0");
}

/** Git would overwrite an ignored file without a word. */
async function isInTheWay(folder: Folder, path: string, changes: Entries): Promise<boolean> {
  const found = await onDisk(folder, path);
  if (found !== "folder") return found !== undefined;
  if (changes.get(path)?.startsWith("160000")) return false;
  return (
    (await folder.git.run("ls-files", "-o", "-i", "--exclude-standard", "--", `:(literal)${unquote(path)}`)) !== ""
  );
}

/**
 * Gives a folder the branch, the index and the files of a snapshot whose commits are in its repository. What was changed
 * in it since the two last met stays; if the snapshot changes the same file, this refuses and changes nothing. It is safe to repeat.
 */
export function takeFolder(
  folder: Folder,
  theirs: FolderSnapshot,
  { dryRun = false, isOwn = false, isWorktree = false },
): Promise<void> {
  return withScratchIndex(folder, async (index) => {
    const { git } = folder;
    const [ours, base] = await Promise.all([takeSnapshot(folder, index), lastShared(folder, theirs.lineage)]);
    const head = await chooseHead(folder, ours, theirs, { base, isOwn, isWorktree });
    const trees = new Trees(git, theirs.head);
    const layer = (suffix: string) =>
      Promise.all([
        trees.read(ours.commit + suffix),
        trees.read(theirs.commit + suffix),
        base === undefined ? undefined : trees.read(base + suffix),
      ]);
    const [files, staged, ourHead, theirHead, newHead] = await Promise.all([
      layer(""),
      layer("^"),
      trees.read(ours.head),
      trees.read(theirs.head),
      trees.read(head),
    ]);

    const conflicts = new Set<string>();
    const changesTo = ([inOurs, inTheirs, inBase]: typeof files): Entries => {
      const changes: Entries = new Map();
      for (const path of trees.paths) {
        const heads = { ourHead: ourHead(path), theirHead: theirHead(path), head: newHead(path) };
        const merged = mergePath({ ours: inOurs(path), theirs: inTheirs(path), base: inBase?.(path), ...heads });
        if (merged === undefined) conflicts.add(path);
        else if (merged !== inOurs(path)) changes.set(path, merged);
      }
      return changes;
    };
    const [fileChanges, indexChanges] = [changesTo(files), changesTo(staged)];
    for (const path of theirs.ignored) fileChanges.delete(path);
    const [inOurs] = files;
    const guidance = new Set(folder.guidance.map(realPath));
    const pathOf = (path: string): string => join(folder.top, String(unquote(path)));
    const left = new Set(ours.left);
    for (const path of fileChanges.keys()) {
      const isNew = isAbsent(inOurs(path)) && !guidance.has(pathOf(path));
      const isModule = inOurs(path).startsWith("160000");
      if (isNew ? await isInTheWay(folder, path, fileChanges) : !isModule && left.has(String(unquote(path))))
        conflicts.add(path);
    }
    if (conflicts.size > 0) throw overwrites(folder, [...conflicts]);

    const next = await withScratchIndex(folder, async (scratch) => {
      await scratch.run("read-tree", ours.commit);
      await setEntries(scratch, fileChanges);
      const tree = await scratch.run("write-tree");
      // An entry takes the place of a folder of its name, or of a file above it, along with what was changed there.
      const lost = await git.run("diff-tree", "-r", "--name-only", "--diff-filter=D", ours.commit, tree);
      const displaced = lost.split("\n").filter((path) => path && !fileChanges.has(path));
      if (displaced.length > 0) throw overwrites(folder, displaced);
      return tree;
    });
    if (dryRun) return;

    // Files, index, HEAD: after a crash between two of them, what is done is equal to theirs, and so no conflict.
    const guided = [...fileChanges.keys()].map(pathOf).filter((path) => guidance.has(path));
    writeGuidance(folder.rig, new Map(guided.map((path) => [path, new Map()])));
    if (fileChanges.size > 0) {
      await index.attempt("update-index", "-q", "--refresh");
      await index.run("read-tree", "-m", "-u", ours.commit, next);
    }
    await setEntries(git, indexChanges);
    if (indexChanges.size > 0) await git.attempt("update-index", "-q", "--refresh");
    await moveHead(folder, ours, theirs.branch, head);
    await remember(folder, theirs.commit, theirs.lineage);
  });
}

function overwrites({ top }: Folder, paths: string[]): RigError {
  return new RigError(
    "uncommitted_changes",
    `Both the seat and someone in ${top} have changed ${nameSome(paths)}.`,
    "Set the changes in that folder aside (`git stash -u`), or undo them on one side.",
  );
}
