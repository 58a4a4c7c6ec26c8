import { nestsDeeperThan, parseJson } from "../base/json.js";
import type { Environment } from "./environment.js";
import { LIMITS } from "./limits.js";

/** The title of a resident worker's pane while its program is on an item. */
export const WORKING_TITLE = "working";

/** What the node sends the supervisor for each resident worker. The answer comes when that worker has ended. */
export interface ResidentWorker {
  command: string[];
  cwd: string;
  env: Environment;
  heartbeatSec: number;
  /** `pipes` is the folder of the FIFOs `in` and `out`, which `PANE_SCRIPT` reads and writes. */
  pane: { pid: number; tty: string; pipes: string };
}

/**
 * All that runs in a worker's pane, with the folder of its FIFOs as the argument. It answers each line with `alive`, says
 * `stop` when it is signaled, and exits once the supervisor has closed `in`. So the pane lives as long as the worker does.
 */
export const PANE_SCRIPT = `exec 1<>"$1/out" <"$1/in"
trap 'trap "" TERM HUP INT; echo stop; while read -r _; do :; done; exit 0' TERM HUP INT
while read -r _; do echo alive; done
echo "rigmesh: this worker's supervisor has left it." >&2
exit 1`;

/** What a worker gets as `input`: the body's value if the body is JSON within the nesting limit, and else the text. */
export function inputOf<Input = unknown>(body: string): Input {
  return parseJson(inputJson(body));
}

/** The same as one line of JSON, in which numbers stay as they were written. */
export function inputJson(body: string): string {
  if (nestsDeeperThan(body, LIMITS.dataNesting) || !isJson(body)) return JSON.stringify(body);
  // JSON has raw line breaks only between its tokens.
  return body.replace(/[\r\n]/g, "");
}

export function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
