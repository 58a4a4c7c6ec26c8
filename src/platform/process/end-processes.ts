import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** Inherited by all that a pane starts, so it also marks a child that left its session and lost its parent. */
export const LAUNCH_VARIABLE = "RIGMESH_LAUNCH_ID";

const LAUNCH_MARK = new RegExp(`${LAUNCH_VARIABLE}=([0-9a-f-]{36})`);
const GRACE_MS = 2000;
const GIVE_UP_MS = 10_000;

interface Process {
  pid: number;
  parent: number;
  /** The leader of its session (Linux) or of its group. */
  leader: number;
  launchId?: string;
}

/** Empty for a process that has ended or is another user's. */
function procFile(pid: string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "latin1");
  } catch {
    return "";
  }
}

function linuxProcesses(): Process[] {
  return readdirSync("/proc").flatMap((pid) => {
    const stat = /^\d/.test(pid) ? procFile(pid, "stat") : "";
    const [state, parent, , session] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    if (!state || state === "Z") return [];
    const launchId = LAUNCH_MARK.exec(procFile(pid, "environ"))?.[1];
    return { pid: Number(pid), parent: Number(parent), leader: Number(session), launchId };
  });
}

function bsdProcesses(): Process[] {
  const args = ["-AEww", "-o", "pid=,ppid=,pgid=,stat=,command="];
  const table = execFileSync("ps", args, { encoding: "latin1", maxBuffer: Number.POSITIVE_INFINITY });
  return table.split("\n").flatMap((line) => {
    const [pid, parent, group, state] = line.trim().split(/\s+/, 4);
    if (!state || state.startsWith("Z")) return [];
    return { pid: Number(pid), parent: Number(parent), leader: Number(group), launchId: LAUNCH_MARK.exec(line)?.[1] };
  });
}

function withDescendants(table: Process[], isRoot: (entry: Process) => boolean): Set<number> {
  const found = new Set(table.filter(isRoot).map((entry) => entry.pid));
  for (const pid of found) for (const entry of table) if (entry.parent === pid) found.add(entry.pid);
  return found;
}

function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // It ended by itself, or it changed user and is out of our reach.
  }
}

/** Asks the launches' processes to end, and kills those still there after two seconds. `pid` is that of a live pane. */
export async function endProcesses(launches: { launchId: string; pid?: number }[]): Promise<void> {
  const ids = new Set<string | undefined>(launches.map((launch) => launch.launchId));
  const leaders = new Set(launches.map((launch) => launch.pid));
  const asked = new Set<number>();
  const startedAt = Date.now();
  for (let pauseMs = 5; Date.now() - startedAt < GIVE_UP_MS; pauseMs = Math.min(pauseMs * 2, 200)) {
    const table = process.platform === "linux" ? linuxProcesses() : bsdProcesses();
    // A command in a seat may have started this very node.
    const spared = withDescendants(table, (entry) => entry.pid === process.pid);
    const doomed = withDescendants(
      table.filter((entry) => !spared.has(entry.pid)),
      (entry) => ids.has(entry.launchId) || leaders.has(entry.leader) || asked.has(entry.pid),
    );
    if (doomed.size === 0) return;
    for (const pid of doomed) {
      if (Date.now() - startedAt > GRACE_MS) signal(pid, "SIGKILL");
      // An interactive shell ignores TERM, a job under nohup ignores HUP, and a stopped one sees neither.
      else if (!asked.has(pid)) for (const name of ["SIGTERM", "SIGHUP", "SIGCONT"] as const) signal(pid, name);
      asked.add(pid);
    }
    await sleep(pauseMs);
  }
}
