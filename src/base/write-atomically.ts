import { existsSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { open, rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { syncPath } from "./sync-path.js";

/** Beside `path`, as a rename cannot cross file systems, and its own, as several processes may write at once. */
export function scratchPath(path: string): string {
  return join(dirname(path), `.rigmesh-${process.pid}-${Math.random().toString(36).slice(2)}`);
}

export function removeScratch(scratch: string): void {
  if (existsSync(scratch)) rmSync(scratch);
}

/** Replaces a file with the one that `write` makes and flushes. A crash leaves the old content or the new, never part of either. */
export function replaceFile(path: string, write: (scratch: string) => void): void {
  const scratch = scratchPath(path);
  try {
    write(scratch);
    renameSync(scratch, path);
    syncPath(dirname(path));
  } finally {
    removeScratch(scratch);
  }
}

/** As `replaceFile`, for a write that must not hold up the process. */
export async function replaceFileAsync(path: string, write: (scratch: string) => Promise<unknown>): Promise<void> {
  const scratch = scratchPath(path);
  try {
    await write(scratch);
    await rename(scratch, path);
    const folder = await open(dirname(path));
    await folder.sync().finally(() => folder.close());
  } finally {
    removeScratch(scratch);
  }
}

/** Replaces a file, by default a private one, with `content`. */
export function writeAtomically(path: string, content: string, mode = 0o600): void {
  replaceFile(path, (scratch) => writeFileSync(scratch, content, { mode, flush: true }));
}
