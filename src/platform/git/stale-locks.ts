import { readlink, rm, stat } from "node:fs/promises";
import { basename } from "node:path";
import { isWithin } from "../../base/is-within.js";
import { allProcesses } from "../process/processes.js";

/** Programs that use a library in place of `git` hold a lock only for a moment. */
const HELD_MS = 1000;

/** Whether a `git` may be at work in one of these folders. Where the system hides a process's folder, any may. */
async function isGitRunningIn(folders: string[]): Promise<boolean> {
  for (const { pid, argv } of await allProcesses({ environments: false })) {
    if (basename(argv()[0] ?? "") !== "git") continue;
    const cwd = await readlink(`/proc/${pid}/cwd`).catch(() => undefined);
    if (cwd === undefined ? process.platform !== "linux" : folders.some((folder) => isWithin(cwd, folder))) return true;
  }
  return false;
}

/** Removes the lock files of a `git` that is known to have been killed, unless another in `folders` may own them. */
export async function removeStaleLocks(locks: string[], folders: string[]): Promise<void> {
  for (const lock of locks) {
    const found = await stat(lock).catch(() => undefined);
    if (!found || Date.now() - found.mtimeMs < HELD_MS || (await isGitRunningIn(folders))) continue;
    if ((await stat(lock).catch(() => undefined))?.mtimeMs === found.mtimeMs) await rm(lock, { force: true });
  }
}
