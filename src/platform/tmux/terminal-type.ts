import { runProcess } from "../process/run.js";

const COMMON_TERMINAL = "xterm-256color";

/** tmux refuses a terminal that this machine has no description of, as after `ssh` from a newer one. */
export async function knownTerminalType(TERM = ""): Promise<string> {
  if (!/^[\w.+-]{1,64}$/.test(TERM)) return COMMON_TERMINAL;
  const env = { ...process.env, TERM };
  const described = await runProcess(["tput", "clear"], { env, timeoutMs: 5000 }).catch(() => undefined);
  return described?.code ? COMMON_TERMINAL : TERM;
}
