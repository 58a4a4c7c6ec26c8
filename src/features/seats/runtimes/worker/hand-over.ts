import { type ChildProcess, spawn } from "node:child_process";
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { ResidentWorker } from "../../../../api/work.js";
import { programCommand } from "../../../../platform/process/node-command.js";
import { makeFifos } from "../../../../platform/process/pipes.js";
import { signalProcess } from "../../../../platform/process/processes.js";
import type { Pane } from "../../../../platform/tmux/pane.js";
import type { SeatPlan } from "../../spec/plan.js";

/** It is there from a launch until a supervisor has reached the pane's shell. */
function pipesFolder(home: string, seat: string): string {
  return join(home, "pipes", seat);
}

export function removePipes(home: string, seat: string): void {
  rmSync(pipesFolder(home, seat), { recursive: true, force: true });
}

export async function makePipes(home: string, seat: string): Promise<string> {
  const folder = pipesFolder(home, seat);
  removePipes(home, seat);
  mkdirSync(folder, { recursive: true });
  await makeFifos([join(folder, "in"), join(folder, "out")], "Keep the home on a local disk that has room.");
  return folder;
}

/**
 * The process that runs the workers which this node has launched. It outlives the node, and ends with its last worker.
 * Each node starts its own, so a new worker never runs on an old build.
 */
class Supervisor {
  readonly #child: ChildProcess;
  #workers = 0;

  constructor(home: string) {
    const [program, ...args] = programCommand("supervisor", "--max-semi-space-size=2");
    this.#child = spawn(program, args, {
      cwd: "/",
      env: { OPENRIG_HOME: home },
      stdio: ["ignore", "ignore", "inherit", "ipc"],
      detached: true,
    });
    this.#child.on("message", () => --this.#workers === 0 && this.#child.connected && this.#child.disconnect());
    this.#child.setMaxListeners(0).on("error", () => {});
    this.#child.unref();
    this.#child.channel?.unref();
  }

  get takesWorkers(): boolean {
    return this.#child.connected;
  }

  /** `onExit` is called if this process ends before the pane does. */
  add(worker: ResidentWorker, pane: Pane, onExit: () => void): void {
    this.#workers++;
    this.#child.once("close", onExit).send(worker);
    pane.on("change", () => pane.alive || this.#child.off("close", onExit));
  }
}

let supervisor: Supervisor | undefined;

/** Has the supervisor run the worker of this pane, unless one does already. It never rejects: a failure ends the pane. */
export async function handOver(home: string, seat: SeatPlan, pane: Pane): Promise<void> {
  const pipes = pipesFolder(home, seat.name);
  const isWaiting = (): boolean => pane.alive && existsSync(pipes);
  // A shell whose FIFO nobody opens would wait for ever. The seat is restarted like any worker that has ended.
  const giveUp = (): void => void (isWaiting() && signalProcess(pane.row.pid, "SIGKILL"));
  if (!isWaiting()) return;
  try {
    const [variables, TERM] = await Promise.all([pane.environment(), pane.expand("#{default-terminal}")]);
    const { command = [], cwd, heartbeatSec } = seat;
    const { pid, tty } = pane.row;
    const env = { SHELL: "/bin/sh", ...variables, TERM };
    if (!supervisor?.takesWorkers) supervisor = new Supervisor(home);
    supervisor.add({ command, cwd, env, heartbeatSec, pane: { pid, tty, pipes } }, pane, giveUp);
  } catch {
    giveUp();
  }
}
