import { setTimeout as sleep } from "node:timers/promises";
import { type Backoff, backoffMs } from "../../base/backoff.js";
import { allProcesses, type Process, signalProcess, withDescendants } from "./processes.js";

/** Inherited by all that a launch starts, so it also marks a child that left its session and lost its parent. */
export const LAUNCH_VARIABLE = "RIGMESH_LAUNCH_ID";

const LAUNCH_MARK = new RegExp(`(?<=${LAUNCH_VARIABLE}=)[0-9a-f-]{36}`, "g");
const GRACE_MS = 2000;
const GIVE_UP_MS = 10_000;
const RESCAN: Backoff = { firstMs: 5, maxMs: 200 };

/**
 * The command by which to start `argv` as the leader of a group that a later node can find. macOS hides the environment
 * of Apple's own programs from `ps`, and a stored pid could by then be another process's. So there a shell stays above
 * the program, with the launch's id on its command line.
 */
export function markedCommand(argv: [string, ...string[]], launchId: string): [string, ...string[]] {
  if (process.platform === "linux") return argv;
  // The trap has it wait for a program that takes its time over SIGTERM.
  return ["/bin/sh", "-c", `trap : TERM; "$@"; exit $? # ${LAUNCH_VARIABLE}=${launchId}`, "sh", ...argv];
}

/**
 * Asks the launches' processes to end, and kills those still there after two seconds. They are the ones that show a
 * launch's id, the sessions or groups that those lead, and all their descendants. `pid` is a leader that was just seen.
 */
export async function endProcesses(launches: { launchId: string; pid?: number }[]): Promise<void> {
  const ids = new Set(launches.map((launch) => launch.launchId));
  let leaders = new Set(launches.map((launch) => launch.pid));
  let seen = new Set<number>();
  let signaled = new Set<number>();
  const startedAt = performance.now();
  for (let round = 1; performance.now() - startedAt < GIVE_UP_MS; round++) {
    const table = await allProcesses({ environments: true });
    // A command in a seat may have started this very node, whose children then carry that seat's id.
    const unnamed = table.filter(({ pid, leader }) => pid === process.pid || !leaders.has(leader));
    const spared = new Set(withDescendants(unnamed, ({ pid }) => pid === process.pid));
    const others = table.filter((entry) => !spared.has(entry));
    const marked = new Set(
      others.filter(({ text }) =>
        text()
          .match(LAUNCH_MARK)
          ?.some((id) => ids.has(id)),
      ),
    );
    for (const { pid, leader } of marked) if (pid === leader) leaders.add(pid);
    const doomed = withDescendants(
      others,
      (entry) => marked.has(entry) || leaders.has(entry.leader) || seen.has(entry.pid),
    );
    if (doomed.length === 0) return;
    // What a process starts after it was asked to end is its clean-up, as in a shell's trap, and gets the same time.
    const ending = new Set(withDescendants(doomed, ({ pid }) => signaled.has(pid)).map(({ pid }) => pid));
    signaled = new Set(doomed.flatMap(({ pid }) => (signaled.has(pid) || !ending.has(pid) ? pid : [])));
    // A pane's own process hears first, so that a worker's can tell a stop from a crash of its program.
    const isPane = ({ pid }: Process): number => Number(launches.some((launch) => launch.pid === pid));
    for (const { pid } of doomed.toSorted((a, b) => isPane(b) - isPane(a))) {
      if (performance.now() - startedAt > GRACE_MS) signalProcess(pid, "SIGKILL");
      // An interactive shell ignores TERM, a job under nohup ignores HUP, and a stopped one sees neither.
      else if (!ending.has(pid)) for (const name of ["SIGTERM", "SIGHUP", "SIGCONT"] as const) signalProcess(pid, name);
    }
    // A number is forgotten as soon as nothing has it, since the system may then give it to another process.
    seen = new Set(doomed.map(({ pid }) => pid));
    leaders = new Set(doomed.flatMap(({ leader }) => (leaders.has(leader) ? leader : [])));
    await sleep(backoffMs(RESCAN, round));
  }
}
