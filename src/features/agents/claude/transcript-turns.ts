import type { TurnEnd } from "../../seats/runtimes/signals.js";
import { parseIfWhole, readFrom, sizeOf } from "../journal.js";
import { detailOf, type Ending } from "../turns.js";

/** The part of a transcript's line that is used here. */
interface Line {
  type?: string;
  subtype?: string;
  timestamp?: string;
  isSidechain?: boolean;
  content?: string;
  message?: { content?: string | { text?: string }[] };
  isApiErrorMessage?: boolean;
  error?: string;
  apiError?: string;
  apiErrorParams?: { rate_limit_info?: { resetsAt?: number } };
}

/** Only the end of a transcript says anything of the present. */
const TAIL_BYTES = 1_048_576;

function textOf({ message: { content = "" } = {} }: Line): string {
  return typeof content === "string" ? content : (content[0]?.text ?? "");
}

function failureIn(line: Line): Ending {
  const detail = detailOf(textOf(line));
  const { error, apiError, apiErrorParams } = line;
  if (apiError === "usage_limit_reached" || error === "billing_error") {
    const seconds = apiErrorParams?.rate_limit_info?.resetsAt;
    return { outcome: "limited", detail, resetsAt: seconds ? seconds * 1000 : undefined };
  }
  if (apiError === "prompt_too_long" || /^prompt is too long/i.test(detail)) return { outcome: "context_full", detail };
  return { outcome: error === "authentication_failed" ? "signed_out" : "failed", detail };
}

/** Follows a transcript for how turns end. No hook tells of an interrupt, or of when a limit resets. */
export class TranscriptTurns {
  turn?: TurnEnd;
  progressAt = 0;
  private file = "";
  private offset = 0;
  /** The turn under way has had an answer from the model, and nothing has ended it. */
  private answered = false;
  private continues = false;

  /** Lines from before `since` belong to an earlier launch. */
  catchUp(file: string, since: number): void {
    const size = sizeOf(file);
    if (file !== this.file || size < this.offset) this.offset = 0;
    this.file = file;
    if (size === this.offset) return;
    const start = Math.max(this.offset, size - TAIL_BYTES);
    const bytes = readFrom(file, start);
    const whole = bytes.lastIndexOf("\n") + 1;
    this.offset = start + whole;
    for (const text of bytes.toString("utf8", 0, whole).split("\n")) {
      const line = text ? parseIfWhole<Line>(text) : undefined;
      const at = Date.parse(line?.timestamp ?? "");
      if (line && !line.isSidechain && at >= since) this.read(line, at);
    }
    if (this.turn?.outcome === "limited") this.turn = { ...this.turn, continues: this.continues };
  }

  private read(line: Line, at: number): void {
    const end = (ending: Ending): void => {
      this.turn = { at, ...ending };
      this.answered = false;
    };
    if (line.type === "user" || line.type === "assistant") this.progressAt = Math.max(this.progressAt, at);
    if (line.isApiErrorMessage) end(failureIn(line));
    else if (line.type === "assistant") {
      this.answered = true;
      this.continues = false;
    } else if (line.type === "user" && textOf(line).startsWith("[Request interrupted by user")) {
      end({ outcome: "interrupted" });
    } else if (line.subtype === "turn_duration" && this.answered) end({ outcome: "completed" });
    else if (line.subtype === "informational") {
      if (/set to continue automatically/i.test(line.content ?? "")) this.continues = true;
      if (/automatic continue cancelled/i.test(line.content ?? "")) this.continues = false;
    }
  }
}
