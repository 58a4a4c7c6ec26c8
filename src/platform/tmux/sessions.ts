import type { Environment } from "../../api/environment.js";
import { socketPath } from "../../api/home.js";
import { runProcess } from "../process/run.js";

const ANSWER_MS = 5000;

/** tmux would turn `a.b` into `a_b`, which is another valid name. A comma is in none. */
export function sessionName(name: string): string {
  return name.replaceAll(".", ",");
}

export function showEnvironment(session: string): [string, ...string[]] {
  return ["show-environment", "-s", "-t", `=${session}`];
}

export function parseEnvironment(listing: string): Environment {
  const variables = [...listing.matchAll(/^([^=\n]+)="((?:[^"\\]|\\.)*)"; export \1;$/gms)];
  return Object.fromEntries(variables.map(([, name, value = ""]) => [name, value.replace(/\\([$`"\\])/g, "$1")]));
}

/** What a seat was started with, asked with no node running. Empty if tmux has no such seat, or does not answer. */
export async function launchEnvironment(home: string, seat: string, env: NodeJS.ProcessEnv): Promise<Environment> {
  const args = ["-S", socketPath(home, "tmux.sock"), "-u", ...showEnvironment(sessionName(seat))];
  const shown = await runProcess(["tmux", ...args], { env, timeoutMs: ANSWER_MS }).catch(() => undefined);
  return parseEnvironment(shown?.stdout ?? "");
}
