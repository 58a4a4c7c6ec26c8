import { spawnSync } from "node:child_process";
import { realpathSync } from "node:fs";
import { withoutVariables } from "../../api/environment.js";

/** From a window of the same server an attach would show itself without end, so the client switches instead. */
export function join([program = "", flag = "", socket = "", ...command]: string[]): number {
  const inside = [socket, realpathSync(socket)].some((path) => process.env.TMUX?.startsWith(`${path},`));
  const args = [flag, socket, ...(inside ? command.with(0, "switch-client") : command)];
  const env = withoutVariables(process.env, inside ? [] : ["TMUX"]);
  return spawnSync(program, args, { stdio: "inherit", env }).status ?? 1;
}
