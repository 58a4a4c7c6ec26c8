import { readdirSync, readFileSync } from "node:fs";
import { systemCode } from "../../api/errors.js";
import { runProcess } from "./run.js";

export interface Process {
  pid: number;
  parent: number;
  /** The leader of its session (Linux) or of its process group. */
  leader: number;
  /** The first letter of its state in `ps`: R runs, S sleeps, T is stopped, Z has ended. */
  state: string;
  /** It is in the process group that gets its terminal's input. */
  foreground: boolean;
  /** Its command line, as far as the system shows it. On macOS an argument with spaces counts as several. */
  argv(): string[];
  /** Its command line and as much of its environment as the system shows. */
  text(): string;
}

const PS_TIMEOUT_MS = 10_000;

/** Empty for a process that has ended or is another user's. */
export function procFile(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

export function procFolder(pid: number, name: string): string[] {
  try {
    return readdirSync(`/proc/${pid}/${name}`);
  } catch {
    return [];
  }
}

function statOf(pid: number): Partial<Record<"state" | "parent" | "group" | "session" | "terminalGroup", string>> {
  const stat = procFile(pid, "stat");
  const [state, parent, group, session, , terminalGroup] = stat.slice(stat.lastIndexOf(")") + 2).split(" ", 6);
  return { state, parent, group, session, terminalGroup };
}

/** Empty once it has ended. */
export function fromProc(pid: number): Process[] {
  const { state, parent, group, session, terminalGroup } = statOf(pid);
  if (!state || state === "Z") return [];
  const argv = (): string[] => procFile(pid, "cmdline").replace(/\0+$/, "").split("\0");
  const text = (): string => procFile(pid, "cmdline") + procFile(pid, "environ");
  return [
    { pid, parent: Number(parent), leader: Number(session), state, foreground: group === terminalGroup, argv, text },
  ];
}

/**
 * Whether the input of a tree's terminal goes to processes that /proc leaves out, as `hidepid` does with other users'.
 * A group that has just ended keeps the terminal until its shell takes it back, and does not count.
 */
export function hasUnlistedForeground([root]: Process[]): boolean {
  // Where the first process is shown, all are, and none need be read.
  if (statOf(1).state) return false;
  if (!root) return true;
  const group = Number(statOf(root.pid).terminalGroup);
  return group > 1 && !pidsInProc().some((pid) => Number(statOf(pid).group) === group) && signalProcess(-group, 0);
}

async function fromPs(flags: string): Promise<Process[]> {
  const columns = "pid=,ppid=,pgid=,stat=,command=";
  const { code, stdout, stderr } = await runProcess(["ps", flags, "-o", columns], { timeoutMs: PS_TIMEOUT_MS });
  // An empty list would pass for "nothing is left running".
  if (code !== 0) throw new Error(`ps failed: ${stderr.trim()}`);
  return stdout.split("\n").flatMap((line) => {
    const [, pid, parent, group, stat, command = ""] = /^\s*(\d+)\s+(\d+)\s+(\d+)\s+(\S+)\s*(.*)/s.exec(line) ?? [];
    if (!stat || stat.startsWith("Z")) return [];
    return {
      ...{ pid: Number(pid), parent: Number(parent), leader: Number(group) },
      ...{ state: stat.charAt(0), foreground: stat.includes("+") },
      ...{ argv: () => command.split(" "), text: () => command },
    };
  });
}

/** Every process that has not ended. `ps` shows either exact command lines or environments, so say which. */
export async function allProcesses({ environments }: { environments: boolean }): Promise<Process[]> {
  if (process.platform !== "linux") return fromPs(environments ? "-AEww" : "-Aww");
  return pidsInProc().flatMap(fromProc);
}

export function pidsInProc(): number[] {
  return readdirSync("/proc").map(Number).filter(Boolean);
}

/** The process `pid`, its parent, and so on up. */
export async function ancestorsOf(pid: number): Promise<Process[]> {
  const table = process.platform === "linux" ? undefined : await allProcesses({ environments: true });
  const find = (wanted: number): Process | undefined =>
    (table ?? fromProc(wanted)).find((entry) => entry.pid === wanted);
  const found: Process[] = [];
  for (let entry = find(pid); entry && entry.pid > 1; entry = find(entry.parent)) found.push(entry);
  return found;
}

export function withDescendants(table: Process[], isRoot: (entry: Process) => boolean): Process[] {
  const found = new Set(table.filter(isRoot));
  for (const { pid } of found) for (const entry of table) if (entry.parent === pid) found.add(entry);
  return [...found];
}

/** True also while its parent has yet to collect its status, where the system shows that. */
export function hasEnded(pid: number): boolean {
  if (process.platform === "linux") return fromProc(pid).length === 0;
  return !signalProcess(pid, 0);
}

/** False if there is no such process. One of another user is there, though the signal does not reach it. */
export function signalProcess(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, signal);
  } catch (error) {
    return systemCode(error) === "EPERM";
  }
}
