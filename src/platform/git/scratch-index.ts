import { randomUUID } from "node:crypto";
import { copyFile, rm, stat, utimes } from "node:fs/promises";
import { join } from "node:path";
import { ifMissing } from "../../api/errors.js";
import type { Git } from "./git.js";

/** Runs `work` on a copy, in `folder`, of a checkout's index, which saves hashing the files that have not changed. */
export async function withScratchIndex<T>(
  { git, gitDir }: { git: Git; gitDir: string },
  work: (git: Git) => Promise<T>,
  folder = gitDir,
): Promise<T> {
  const [index, scratch] = [join(gitDir, "index"), join(folder, `rigmesh-index-${randomUUID()}`)];
  try {
    const found = await stat(index).catch(ifMissing);
    if (found) await copyFile(index, scratch);
    // Git trusts an entry's times only if they are older than the index.
    if (found) await utimes(scratch, found.atime, found.mtimeMs / 1000 - 1);
    return await work(git.with({ env: { GIT_INDEX_FILE: scratch }, config: { "core.splitIndex": "false" } }));
  } finally {
    await rm(scratch, { force: true });
  }
}
