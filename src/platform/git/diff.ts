import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { RigError } from "../../api/errors.js";
import type { DiffResponse, FileDiff } from "../../api/gen/rigmesh/v1/commits.js";
import { LIMITS } from "../../api/limits.js";
import type { Git } from "./git.js";
import { withScratchIndex } from "./scratch-index.js";
import { emptyTree } from "./work.js";
import type { Checkout } from "./worktree.js";

type Differences = Omit<DiffResponse, "base" | "commit">;

const TIMEOUT_MS = 50_000;
/** So much of git's output is searched for patches that fit. */
const READ_BYTES = 16 * LIMITS.diffBytes;
const FLAGS = ["-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty", "--no-color"];
const STATUSES: Record<string, string> = { A: "added", D: "deleted", R: "renamed" };

/** With no `base`, everything is new. */
export async function diffCommits(
  git: Git,
  base: string | undefined,
  commit: string,
  stat: boolean,
): Promise<Differences> {
  return diff(git, ["diff-tree", "-r"], [base ?? (await emptyTree(git)), commit], stat);
}

/**
 * From `base` to the checkout's files, with those that are not tracked yet if their absolute path `isShown`. It works on
 * a copy of the index.
 */
export async function diffFiles(
  reader: Git,
  { top, gitDir }: Checkout,
  base: string | undefined,
  { stat, isShown }: { stat: boolean; isShown(path: string): boolean },
): Promise<Differences> {
  const compare = async (git: Git): Promise<Differences> => {
    // A repository inside it is listed as a folder.
    const others = (await git.run("ls-files", "-z", "--others", "--exclude-standard")).split("\0");
    const input = others.filter((path) => path && !path.endsWith("/") && isShown(join(top, path))).join("\0");
    const add = [
      "add",
      "--intent-to-add",
      "--sparse",
      "--ignore-errors",
      "--pathspec-from-file=-",
      "--pathspec-file-nul",
    ];
    if (input) await git.with({ input, env: { GIT_LITERAL_PATHSPECS: "1" } }).attempt(...add);
    await git.attempt("update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh");
    return diff(git, ["diff-index"], [base ?? (await emptyTree(git))], stat);
  };
  const folder = await mkdtemp(join(tmpdir(), "rig-diff-"));
  try {
    return await withScratchIndex({ git: reader.in(top), gitDir }, compare, folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function diff(given: Git, command: string[], ends: string[], stat: boolean): Promise<Differences> {
  const config = { "core.bigFileThreshold": "16m", "core.quotePath": "false" };
  const git = given.with({ timeoutMs: TIMEOUT_MS, config });
  const run = (git: Git, flags: string[], paths: string[] = []): Promise<string> =>
    git.run(...command, ...FLAGS, ...flags, ...ends, "--", ...paths);
  const all = parseFiles(await run(git, ["--raw", "--numstat", "-z"]));
  const files = all.slice(0, LIMITS.diffFiles);
  const sum = (count: (file: FileDiff) => number): number => all.reduce((total, file) => total + count(file), 0);
  const totals = { added: sum((file) => file.added), removed: sum((file) => file.removed) };
  if (!stat && files.length > 0) {
    const bounded = git.with({ maxBytes: READ_BYTES, env: { GIT_LITERAL_PATHSPECS: "1" } });
    const patchesOf = (some: FileDiff[]): Promise<string> =>
      run(bounded, ["--patch"], some === all ? [] : some.flatMap(({ path, oldPath }) => [path, oldPath ?? path]));
    await addPatches(files.length === all.length ? all : files, patchesOf);
  }
  return { files, filesLeftOut: all.length - files.length, ...totals };
}

/** Gives patches to as many files as fit, the smallest first. If there is too much to read, it tries the smaller half. */
async function addPatches(files: FileDiff[], patchesOf: (files: FileDiff[]) => Promise<string>): Promise<void> {
  const text = await patchesOf(files).catch((error) => {
    if (!(error instanceof RigError && ["limit_exceeded", "program_not_found"].includes(error.code))) throw error;
  });
  if (text === undefined) {
    const bySize = files.toSorted((a, b) => a.added + a.removed - b.added - b.removed);
    const half = new Set(bySize.slice(0, files.length >> 1));
    return half.size > 0
      ? addPatches(
          files.filter((file) => half.has(file)),
          patchesOf,
        )
      : undefined;
  }
  // A file that has become a link has two patches under one heading.
  const patches = new Map<string, string>();
  for (const patch of `${text}\n`.split(/(?<=\n)(?=diff --git )/)) {
    const heading = patch.slice(0, patch.indexOf("\n"));
    patches.set(heading, (patches.get(heading) ?? "") + patch);
  }
  let room: number = LIMITS.diffBytes;
  const found = files.map((file) => ({ file, patch: patches.get(headingOf(file)) ?? "" }));
  for (const { file, patch } of found.sort((a, b) => a.patch.length - b.patch.length)) {
    room -= Buffer.byteLength(patch);
    if (patch && room >= 0) file.patch = patch;
  }
}

const ESCAPES: Record<string, string> = {
  "\x07": "a",
  "\b": "b",
  "\t": "t",
  "\n": "n",
  "\v": "v",
  "\f": "f",
  "\r": "r",
};

function headingOf({ path, oldPath = path }: Pick<FileDiff, "path" | "oldPath">): string {
  const quoted = (name: string): string => {
    const escaped = name.replace(/["\\]|[^ -~\x80-\uffff]/g, (sign) => {
      const isControl = sign !== '"' && sign !== "\\";
      return `\\${isControl ? (ESCAPES[sign] ?? sign.charCodeAt(0).toString(8).padStart(3, "0")) : sign}`;
    });
    return escaped === name ? name : `"${escaped}"`;
  };
  return `diff --git ${quoted(`a/${oldPath}`)} ${quoted(`b/${path}`)}`;
}

/** Reads the output of `--raw --numstat -z`: every file's status, and then every file's counts. */
function parseFiles(output: string): FileDiff[] {
  const fields = output.split("\0").reverse();
  const next = (): string => fields.pop() ?? "";
  const statuses = new Map<string, string | undefined>();
  while (fields.at(-1)?.startsWith(":")) {
    const letter = next().split(" ")[4]?.[0] ?? "";
    if (letter === "R") next();
    statuses.set(next(), STATUSES[letter]);
  }
  const files: FileDiff[] = [];
  while (fields.length > 1) {
    const [, added, removed, name] = /^(\S+)\t(\S+)\t(.*)$/s.exec(next()) ?? [];
    const oldPath = name ? undefined : next();
    const path = name || next();
    const counts = { binary: added === "-", added: Number(added) || 0, removed: Number(removed) || 0 };
    files.push({ path, oldPath, status: statuses.get(path) ?? "modified", ...counts });
  }
  return files;
}
