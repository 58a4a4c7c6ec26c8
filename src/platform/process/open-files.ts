import { realpath } from "node:fs/promises";
import { procFolder } from "./processes.js";
import { runProcess } from "./run.js";
import { fileOf } from "./terminal-input.js";

const LSOF_TIMEOUT_MS = 20_000;

async function lsof(...args: string[]): Promise<number[]> {
  const { stdout } = await runProcess(["/usr/sbin/lsof", "-t", ...args], { timeoutMs: LSOF_TIMEOUT_MS });
  return stdout.split("\n").filter(Boolean).map(Number);
}

/** Those of `pids` that have the file open. `path` has no links in it. */
export async function holdingOpen(pids: number[], path: string): Promise<number[]> {
  if (process.platform !== "linux") return (await lsof("--", path)).filter((pid) => pids.includes(pid));
  return pids.filter((pid) => procFolder(pid, "fd").some((fd) => fileOf(pid, fd) === path));
}

/** Those of `pids` whose current folder this is. `path` has no links in it. */
export async function workingIn(pids: number[], path: string): Promise<number[]> {
  if (process.platform !== "linux")
    return (await lsof("-a", "-d", "cwd", "--", path)).filter((pid) => pids.includes(pid));
  const folders = await Promise.all(pids.map((pid) => realpath(`/proc/${pid}/cwd`).catch(() => "")));
  return pids.filter((_, index) => folders[index] === path);
}
