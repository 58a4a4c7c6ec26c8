import { homedir } from "node:os";
import { join } from "node:path";

export function codexHome(env: NodeJS.ProcessEnv): string {
  return env.CODEX_HOME || join(env.HOME ?? homedir(), ".codex");
}

/** A rollout lies in `sessions/YYYY/MM/DD`. */
export function sessionsFolderOf(rollout: string): string {
  return join(rollout, "../../../..");
}
