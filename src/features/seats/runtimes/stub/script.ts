import { RigError } from "../../../../api/errors.js";

/** One step a line. Each submission takes the next step, and the last step repeats. */
export const SCRIPT_VARIABLE = "RIGMESH_STUB_SCRIPT";
/** A folder in which each stub appends its submissions to `<seat>.jsonl`, one JSON string a line. */
export const LOG_VARIABLE = "RIGMESH_STUB_LOG";
/** The file in which a stub that crashes leaves the number of steps taken, for its next launch. */
export const PLACE_VARIABLE = "RIGMESH_STUB_PLACE";
/** The file to which a stub appends what its `spend` steps spend. */
export const SPEND_VARIABLE = "RIGMESH_STUB_SPEND";

const SPEND = /^(\d{1,12})(?:\s+(\d{1,12}))?(?:\s+(?!then\b)([^\d\s-]\S*))?(?:\s+then\s+(.+))?$/;
const COMMIT = /^commit(?:\s+(?!then\b)(\S+))?(?:\s+then\s+(.+))?$/;
const ASK = /^ask\s+(.+?)(?:\s+then\s+(.+))?$/;
const MERGE = /^merge(?:\s+then\s+(.+))?$/;
const USUAL_MODEL = "claude-sonnet-4-6";
const PLAIN_ACTIONS = ["show", "crash", "signed-out", "error", "full", "compact"] as const;

export type Step =
  | { action: (typeof PLAIN_ACTIONS)[number] }
  | { action: "reply" | "finish" | "approve" | "reject" | "question"; text: string }
  | { action: "ask"; text: string; next: Step }
  | { action: "stall" | "work"; durationMs: number }
  | { action: "limit"; durationMs?: number; continues: boolean }
  | { action: "claim" | "merge"; next: Step }
  | { action: "commit"; file: string | undefined; next: Step }
  | { action: "spend"; input: number; output: number; model: string; next: Step }
  | { action: "exit"; code: number };

/** The longest that a timer can run: 24 days. */
const FOREVER_MS = 2 ** 31 - 1;

function parseStep(line: string): Step {
  const [, action, rest = ""] = /^(\S+)\s*(.*)$/.exec(line) ?? [];
  const numeric = /^\d*$/.test(rest);
  const durationMs = Math.min(Number.parseInt(rest || `${FOREVER_MS}`, 10), FOREVER_MS);
  const plain = PLAIN_ACTIONS.find((name) => name === line);
  if (plain) return { action: plain };
  if (line === "forget") return { action: "claim", next: { action: "show" } };
  if (line === "limit") return { action: "limit", continues: false };
  if (action === "limit" && /^\d+(\s+continue)?$/.test(rest)) return { action, durationMs, continues: !numeric };
  if (action === "claim" && rest && !/^claim\b/.test(rest)) return { action, next: parseStep(rest) };
  const [commit, file, afterCommit = "show"] = COMMIT.exec(line) ?? [];
  if (commit) return { action: "commit", file, next: parseStep(afterCommit) };
  const [merge, afterMerge = "show"] = MERGE.exec(line) ?? [];
  if (merge) return { action: "merge", next: parseStep(afterMerge) };
  if (action === "approve" || action === "reject") return { action, text: rest };
  if (action === "finish" || (action === "reply" && rest)) return { action, text: rest };
  const [, command, afterAllowed = "show"] = ASK.exec(line) ?? [];
  if (command) return { action: "ask", text: command, next: parseStep(afterAllowed) };
  if (action === "question" && rest) return { action, text: rest };
  if ((action === "stall" || action === "work") && numeric) return { action, durationMs };
  const [, input, output = 0, model = USUAL_MODEL, next = "show"] = SPEND.exec(rest) ?? [];
  if (action === "spend" && input)
    return { action, input: Number(input), output: Number(output), model, next: parseStep(next) };
  if (action === "exit" && numeric) return { action, code: Number(rest) };
  throw new RigError(
    "invalid_argument",
    `"${line}" in ${SCRIPT_VARIABLE} is not a step.`,
    "Write one a line: show, reply TEXT, ask COMMAND [then STEP], question TEXT, finish [NOTE], forget, claim STEP, commit [FILE] [then STEP], merge [then STEP], approve, reject [NOTE], spend INPUT [OUTPUT] [MODEL] [then STEP], work [MS], stall [MS], exit [STATUS], crash, limit [MS [continue]], signed-out, error, full or compact.",
  );
}

export function asks(step: Step): boolean {
  return step.action === "ask" || step.action === "question" || ("next" in step && asks(step.next));
}

export function parseScript(script = ""): Step[] {
  const lines = script.split("\n").map((line) => line.trim());
  return lines.filter((line) => line !== "").map(parseStep);
}

export function spends(step: Step): boolean {
  return step.action === "spend" || ("next" in step && spends(step.next));
}
