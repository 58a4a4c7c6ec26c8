import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readdirSync } from "node:fs";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type Environment,
  MALLOC_SETTINGS,
  SEAT_NAME_VARIABLE,
  SEAT_TOKEN_VARIABLE,
  withoutVariables,
} from "../../api/environment.js";
import { RigError } from "../../api/errors.js";
import { ensureHome, nodeLog, nodeSocket } from "../../api/home.js";
import { LAUNCH_VARIABLE } from "../../platform/process/end-processes.js";
import { programCommand } from "../../platform/process/node-command.js";
import { launchEnvironment } from "../../platform/tmux/sessions.js";

/** Long enough for another command's node to create its database on a slow machine. */
const START_TIMEOUT_MS = 120_000;

export function isListening(home: string): Promise<boolean> {
  const socket = connect(nodeSocket(home));
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** Node marks the descriptors below this close-on-exec, and hands on any others that it was started with. */
const FIRST_INHERITED = 16;

/**
 * `given`, then `nothing` in the place of each descriptor that a child would inherit. A node that kept a shell's pipe
 * or lock file open would leave that shell waiting for as long as it ran.
 */
function onlyDescriptors<T>(given: T[], nothing: number): Array<T | number | "ignore"> {
  const open = readdirSync("/dev/fd").map(Number);
  return Array.from(
    { length: Math.max(given.length, ...open) + 1 },
    (_, fd) => given[fd] ?? (fd >= FIRST_INHERITED && open.includes(fd) ? nothing : "ignore"),
  );
}

/**
 * Agents hide their logins, or nearly all variables, from the tools that they run. A node that such a tool starts gets
 * them back, or the seats that it starts later would be signed out.
 */
async function nodeEnvironment(home: string, caller: NodeJS.ProcessEnv): Promise<Environment> {
  const seat = caller[SEAT_NAME_VARIABLE];
  const hidden = seat ? withoutVariables(await launchEnvironment(home, seat, caller), [LAUNCH_VARIABLE]) : {};
  const whole = { ...MALLOC_SETTINGS, ...hidden, ...withoutVariables(caller, []), OPENRIG_HOME: home };
  return withoutVariables(whole, [SEAT_NAME_VARIABLE, SEAT_TOKEN_VARIABLE]);
}

/** Runs the node's program with `args`, and resolves or rejects as it reports. It outlives this process. */
export async function launch(home: string, caller: NodeJS.ProcessEnv, args: string[]): Promise<string> {
  ensureHome(home);
  const env = await nodeEnvironment(home, caller);
  const log = openSync(nodeLog(home), "a", 0o600);
  const nothing = openSync("/dev/null", "r");
  const [node, ...program] = programCommand("node");
  const child = spawn(node, [...program, ...args], {
    cwd: home,
    env,
    detached: true,
    stdio: onlyDescriptors<"ignore" | "ipc" | number>(["ignore", log, log, "ipc"], nothing),
  });
  closeSync(log);
  closeSync(nothing);
  const [report] = await Promise.race([once(child, "message"), once(child, "disconnect")]);
  if (child.connected) child.disconnect();
  child.unref();
  if (report?.failure) throw RigError.parse(report.failure);
  if (report) return report.result;
  throw new RigError("node_unreachable", "The node ended while it was starting.", "See `rig daemon logs`.");
}

/**
 * Resolves once a node serves `home`, to whether this call started it. `as-before` takes the settings of the node's last run
 * whatever `env` says, so that no command moves a host by accident; `serve` lets `env` change them.
 */
export async function startNode(home: string, env: NodeJS.ProcessEnv, mode: "serve" | "as-before"): Promise<boolean> {
  const deadline = performance.now() + START_TIMEOUT_MS;
  while (!(await isListening(home))) {
    try {
      await launch(home, env, [mode]);
      return true;
    } catch (error) {
      const holder = error instanceof RigError && error.code === "node_already_running" ? error : undefined;
      if (!holder || performance.now() > deadline) throw error;
      // That node is starting, or stopping; in the second case ours is needed after all.
      const pid = Number(holder.fields.pid);
      do await sleep(50);
      while (isRunning(pid) && performance.now() < deadline && !(await isListening(home)));
    }
  }
  return false;
}

export function isRunning(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch {
    return false;
  }
}
