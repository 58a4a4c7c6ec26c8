import { RigError } from "../../../../api/errors.js";

/** One step a line. Each submission takes the next step, and the last step repeats. */
export const SCRIPT_VARIABLE = "RIGMESH_STUB_SCRIPT";
/** A folder in which each stub appends its submissions to `<seat>.jsonl`, one JSON string a line. */
export const LOG_VARIABLE = "RIGMESH_STUB_LOG";
/** The pane's title while a step is under way. */
export const BUSY_TITLE = "running";

export type Step =
  | { action: "show" }
  | { action: "reply"; text: string }
  | { action: "stall"; durationMs: number }
  | { action: "exit"; code: number };

/** The longest that a timer can run: 24 days. */
const FOREVER_MS = 2 ** 31 - 1;

function parseStep(line: string): Step {
  const [, action, rest = ""] = /^(\S+)\s*(.*)$/.exec(line) ?? [];
  const numeric = /^\d*$/.test(rest);
  if (action === "show" && !rest) return { action };
  if (action === "reply" && rest) return { action, text: rest };
  if (action === "stall" && numeric) return { action, durationMs: Math.min(Number(rest || FOREVER_MS), FOREVER_MS) };
  if (action === "exit" && numeric) return { action, code: Number(rest) };
  throw new RigError(
    "invalid_argument",
    `"${line}" in ${SCRIPT_VARIABLE} is not a step.`,
    "Write one a line: show, reply TEXT, stall [MILLISECONDS] or exit [STATUS].",
  );
}

export function parseScript(script = ""): Step[] {
  const lines = script.split("\n").map((line) => line.trim());
  return lines.filter((line) => line !== "").map(parseStep);
}
