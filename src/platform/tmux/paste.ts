import { setTimeout as sleep } from "node:timers/promises";
import { visible } from "../../base/visible.js";
import { terminalMode } from "../process/terminal-input.js";
import { showsDraft } from "./draft.js";
import type { Pane } from "./pane.js";
import { questionIn } from "./question.js";
import { MAYBE_QUESTION } from "./question-text.js";
import type { Command } from "./quote.js";
import { viewAtCursor } from "./screen.js";
import { BUFFER, CURSOR, OPTION } from "./settings.js";

/** Anything but `pasted` means that not one byte reached the program. */
export type PasteResult =
  "pasted" | "dead" | "frozen" | "mode" | "question" | "shell" | "draft" | "moving" | "line-too-long";

export interface Paste {
  /** Stored on the pane in the same step, for `lastPasted`. */
  key: string;
  text: string;
  /** Hold back while the program asks for a yes or no, a password or a choice from a menu. */
  avoidQuestions: boolean;
  /** With `avoidQuestions`: whether the text before the cursor is a shell's prompt. */
  isShell?(line: string): boolean;
}

/** Formats that tmux works out just before it pastes. */
interface Guards {
  /** 0 unless the program may be asking something. */
  asking: string;
  /** 1 if nobody can have a draft in the pane. */
  clear: string;
  /** Someone is attached. */
  attached: boolean;
}

/** The most that a terminal in line mode keeps of one line. It drops the rest without a word. */
export const LINE_MODE_BYTES = process.platform === "linux" ? 4095 : 1023;

const ECHO_MS = 30;
const FIRST_ECHO_MS = 500;
const WATCHERS = "#{window_active_clients}";
const UNTOUCHED = `#{==:#{${OPTION.touched}}${WATCHERS},0}`;
const LOOK_ATTEMPTS = 3;

/** The cursor's column when each pane was last read and found to ask nothing. */
const clearColumn = new WeakMap<Pane, number>();

/**
 * Submits `text` as one paste and one Enter, unless that would go wrong. A pane that nobody has touched, and that
 * shows the prompt that it showed before, takes one round trip.
 */
export async function paste(pane: Pane, request: Paste): Promise<PasteResult> {
  if (!pane.alive) return "dead";
  if (pane.host.problem) return "frozen";
  const safe = { ...request, text: visible(request.text) };
  if (hasLongLine(safe.text) && (await terminalMode(pane.row.tty)).lines) return "line-too-long";
  const result = await pasteUnlessAsked(pane, safe, UNTOUCHED, false);
  if (result !== "draft") return result;

  const look = `${CURSOR} ${WATCHERS}`;
  const state = await pane.expand(`${look} #{cursor_flag} #{${OPTION.touched}}`);
  const [cursor = "", watchers, shown, touchedAt = ""] = state.split(" ");
  const [column, row = "0"] = cursor.split("/");
  const lines = await pane.host.run(["capture-pane", "-p", "-J", "-e", "-E", row, "-t", pane.row.id]);
  const promptColumn = Number.parseInt(touchedAt, 10);
  if (showsDraft({ lines, cursorColumn: Number(column), cursorShown: shown === "1", promptColumn })) return "draft";
  // Keys may be on their way to the screen, above all if the cursor has not moved since the first.
  await sleep(cursor === touchedAt ? FIRST_ECHO_MS : ECHO_MS);
  const second = await pasteUnlessAsked(pane, safe, `#{==:${look},${cursor} ${watchers}}`, watchers !== "0");
  return second === "draft" ? "moving" : second;
}

/** Submits again what was pasted as `key`, under the same guards, unless a person may have added to it. */
export async function pressEnter(pane: Pane, key: string): Promise<boolean> {
  return (await pasteUnlessAsked(pane, { key, text: "", avoidQuestions: true }, UNTOUCHED, false)) === "pasted";
}

/** tmux cannot say what is on the cursor's line, so the screen is read here whenever it could hold a question. */
async function pasteUnlessAsked(pane: Pane, request: Paste, clear: string, attached: boolean): Promise<PasteResult> {
  if (!request.avoidQuestions) return pasteIf(pane, request, { asking: "0", clear, attached });
  const moved = (): string => `#{!=:#{cursor_x},${clearColumn.get(pane) ?? 0}}`;
  const suspect = `#{||:#{==:#{cursor_flag},0},#{C/ri:${MAYBE_QUESTION}}}`;
  let result = await pasteIf(pane, request, { asking: `#{||:${moved()},${suspect}}`, clear, attached });
  for (let attempt = 0; result === "question"; attempt++) {
    const view = attempt < LOOK_ATTEMPTS ? await viewAtCursor(pane) : undefined;
    // A program that prints without a pause is not asking, and a question would leave the cursor behind its text.
    if (!view) {
      result = await pasteIf(pane, request, { asking: "#{cursor_x}", clear, attached });
      return result === "question" ? "moving" : result;
    }
    if (request.isShell?.(view.beforeCursor)) return "shell";
    if (await questionIn(pane, view)) return "question";
    clearColumn.set(pane, view.column);
    result = await pasteIf(pane, request, { asking: moved(), clear, attached });
  }
  return result;
}

export function lastPasted(pane: Pane): Promise<string> {
  return pane.expand(`#{${OPTION.pasted}}`);
}

/** tmux runs the checks, the paste, the Enter and the marker with nothing in between, or none of them. */
async function pasteIf(pane: Pane, { key, text }: Paste, { asking, clear, attached }: Guards): Promise<PasteResult> {
  const { id, launchId } = pane.row;
  // One flat text, since tmux takes far longer to read and to work out nested conditions.
  const state = `#{${OPTION.launch}}#{pane_dead}/#{pane_in_mode}#{pane_input_off}/${asking}/${clear}`;
  const submit: Command[] = [
    ["send-keys", "-t", id, "Enter"],
    ["set-option", "-p", "-t", id, OPTION.pasted, key],
  ];
  // No draft is left, and a tmux whose hooks are not told their arguments has just marked the pane for our own keys.
  if (!attached) submit.push(["set-option", "-pu", "-t", id, OPTION.touched]);
  // tmux has no empty buffer.
  const load: Command[] = text ? [["set-buffer", "-b", BUFFER, "--", text]] : [];
  const refuse: Command[] = [["display-message", "-p", "-t", id, state]];
  if (text) {
    submit.unshift(["paste-buffer", "-d", "-p", "-r", "-b", BUFFER, "-t", id]);
    refuse.unshift(["delete-buffer", "-b", BUFFER]);
  }
  const isReady = `#{==:${state},${launchId}0/00/0/1}`;
  const [refusal] = await pane.host.run(...load, ["if-shell", "-F", "-t", id, isReady, submit, refuse]);
  if (refusal === undefined) return "pasted";
  const [launch, mode, asks] = refusal.split("/");
  if (launch !== `${launchId}0`) return "dead";
  if (mode === "00") return asks === "0" ? "draft" : "question";
  // Noted now, or a mode that ends before the next scan would never be seen to change.
  pane.update({ ...pane.row, inMode: true });
  return "mode";
}

function hasLongLine(text: string): boolean {
  // The paste brackets count as part of the line.
  const room = LINE_MODE_BYTES - 12;
  return text.length * 3 > room && text.split("\n").some((line) => Buffer.byteLength(line) > room);
}
