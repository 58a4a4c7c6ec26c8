import { spawnSync } from "node:child_process";
import { realpathSync } from "node:fs";
import { withoutVariables } from "../../api/environment.js";
import { clientFor } from "../../platform/tmux/health.js";
import { knownTerminalType } from "../../platform/tmux/terminal-type.js";

/** Runs the node's `tmux -S SOCKET … attach …` on this terminal, until the person leaves. */
export async function join([, flag = "", socket = "", ...command]: string[]): Promise<number> {
  const inside = [socket, realpathSync(socket)].some((path) => process.env.TMUX?.startsWith(`${path},`));
  // From a window of the same server an attach would show itself without end, so the client switches instead.
  const args = [flag, socket, ...command.map((word) => (inside && word === "attach" ? "switch-client" : word))];
  const [program, TERM] = await Promise.all([clientFor(socket), knownTerminalType(process.env.TERM)]);
  const env = { ...withoutVariables(process.env, inside ? [] : ["TMUX"]), TERM };
  return spawnSync(program, args, { stdio: "inherit", env }).status ?? 1;
}
