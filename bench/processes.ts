import { lstatSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { procFile } from "../src/platform/process/processes.js";

/** V8 collects the garbage of a start several times, the last of them a little over a minute after it. */
const SETTLE_MS = 90_000;
const IDLE_MS = 30_000;

/** Resident memory now, or at its highest, in MB. Linux only. */
export function memoryMb(pid: number, field: "VmRSS" | "VmHWM" = "VmRSS"): number {
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

/** The memory of these processes in MB, with each shared page divided among all that use it. Linux only. */
export function sharedMemoryMb(pids: number[]): number {
  const kilobytes = pids.map((pid) => /^Pss:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))?.[1]);
  return kilobytes.reduce((sum, each) => sum + Number(each), 0) / 1024;
}

/** The processor time that these processes have used, in ms. That of children counts once they have ended. */
export function cpuMs(pids: number[], children?: "with children"): number {
  const fields = (pid: number): string[] => procFile(pid, "stat").split(") ").at(-1)?.split(" ") ?? [];
  const ticks = pids.flatMap((pid) => fields(pid).slice(11, children ? 15 : 13));
  return ticks.reduce((sum, count) => sum + Number(count) * 10, 0);
}

/** The percentage of a core that these processes use once they have settled. */
export async function idlePercent(pids: number[]): Promise<number> {
  await sleep(SETTLE_MS);
  const before = cpuMs(pids);
  await sleep(IDLE_MS);
  return (100 * (cpuMs(pids) - before)) / IDLE_MS;
}

export function openFiles(pid: number): number {
  return readdirSync(`/proc/${pid}/fd`).length;
}

/** The size of the files under `folder`, but for those with `except` in their path. */
export function diskBytes(folder: string, except?: string): number {
  return readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((path) => !except || !path.includes(except))
    .reduce((sum, path) => sum + (lstatSync(join(folder, path), { throwIfNoEntry: false })?.size ?? 0), 0);
}
