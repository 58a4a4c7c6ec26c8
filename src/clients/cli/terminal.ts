import { spawnSync } from "node:child_process";
import { realpathSync } from "node:fs";
import { withoutVariables } from "../../api/environment.js";
import { runProcess } from "../../platform/process/run.js";
import { clientFor } from "../../platform/tmux/health.js";

const COMMON_TERMINAL = "xterm-256color";

/** tmux refuses a terminal that this machine has no description of, as after `ssh` from a newer one. */
async function terminalType(): Promise<string> {
  const { TERM } = process.env;
  if (!TERM) return COMMON_TERMINAL;
  const described = await runProcess(["tput", "clear"], { timeoutMs: 5000 }).catch(() => undefined);
  return described?.code ? COMMON_TERMINAL : TERM;
}

/** Runs the node's `tmux -S SOCKET … attach …` on this terminal, until the person leaves. */
export async function join([, flag = "", socket = "", ...command]: string[]): Promise<number> {
  const inside = [socket, realpathSync(socket)].some((path) => process.env.TMUX?.startsWith(`${path},`));
  // From a window of the same server an attach would show itself without end, so the client switches instead.
  const args = [flag, socket, ...command.map((word) => (inside && word === "attach" ? "switch-client" : word))];
  const [program, TERM] = await Promise.all([clientFor(socket), terminalType()]);
  const env = { ...withoutVariables(process.env, inside ? [] : ["TMUX"]), TERM };
  return spawnSync(program, args, { stdio: "inherit", env }).status ?? 1;
}
