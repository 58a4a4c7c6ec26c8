// A folder remembers the snapshots that it has given or taken. The last one that two folders share tells which of their
// uncommitted changes are new.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { ifMissing } from "../../../api/errors.js";
import { sha256 } from "../../../base/secrets.js";
import { writeAtomically } from "../../../base/write-atomically.js";
import type { Folder } from "./snapshot.js";

const REMEMBERED = 100;

function lineagePath({ gitDir }: Folder): string {
  return join(gitDir, "rigmesh-moves");
}

/** Newest first. */
export async function readLineage(folder: Folder): Promise<string[]> {
  return (await readFile(lineagePath(folder), "utf8").catch(ifMissing))?.split("\n") ?? [];
}

/** The ref keeps the snapshot through `git gc`, however long the seat is away. */
export async function remember(folder: Folder, commit: string, earlier: string[]): Promise<void> {
  const lineage = new Set([commit, ...earlier, ...(await readLineage(folder))]);
  await folder.git.run("update-ref", `refs/rig-moved/${sha256(folder.top).slice(0, 16)}`, commit);
  writeAtomically(lineagePath(folder), [...lineage].slice(0, REMEMBERED).join("\n"));
}

export async function lastShared(folder: Folder, theirs: string[]): Promise<string | undefined> {
  const ours = new Set(await readLineage(folder));
  for (const commit of theirs) if (ours.has(commit) && (await folder.git.commit(commit))) return commit;
  return undefined;
}
