import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { visible } from "../../base/visible.js";
import { showsDraft } from "./draft.js";
import type { Pane } from "./pane.js";
import type { Command } from "./quote.js";
import { CURSOR, OPTION } from "./settings.js";

/** Anything but `pasted` means that not one byte reached the program. */
export type PasteResult = "pasted" | "dead" | "mode" | "question" | "draft" | "moving" | "line-too-long";

export interface Paste {
  /** Stored on the pane in the same step, for `lastPasted`. */
  key: string;
  text: string;
  /** Hold back while the program asks for a yes or no, or a password. */
  avoidQuestions: boolean;
}

/** The most that a terminal in line mode keeps of one line. It drops the rest without a word. */
export const LINE_MODE_BYTES = process.platform === "linux" ? 4095 : 1023;

const BUFFER = "rigmesh";
const ECHO_MS = 30;
const FIRST_ECHO_MS = 500;
const WATCHERS = "#{window_active_clients}";
const UNTOUCHED = `#{==:#{${OPTION.touched}}${WATCHERS},0}`;
const QUESTION = "([[(]y(es)?/no?[])]|pass(word|phrase)( for .*)?:)[:?> ]*$";
/** A format that is 1 while the cursor stands behind an unanswered question. */
export const ASKING = `#{&&:#{cursor_x},#{==:#{C/ri:${QUESTION}},#{e|+:#{cursor_y},1}}}`;

/**
 * Submits `text` as one paste and one Enter, unless that would go wrong. A pane that nobody has touched takes one
 * round trip.
 */
export async function paste(pane: Pane, request: Paste): Promise<PasteResult> {
  if (!pane.alive) return "dead";
  const safe = { ...request, text: visible(request.text) };
  if (hasLongLine(safe.text) && (await inLineMode(pane))) return "line-too-long";
  const result = await pasteIf(pane, safe, UNTOUCHED, false);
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
  const second = await pasteIf(pane, safe, `#{==:${look},${cursor} ${watchers}}`, watchers !== "0");
  return second === "draft" ? "moving" : second;
}

/** Submits again what was pasted as `key`, under the same guards, unless a person may have added to it. */
export async function pressEnter(pane: Pane, key: string): Promise<boolean> {
  return (await pasteIf(pane, { key, text: "", avoidQuestions: true }, UNTOUCHED, false)) === "pasted";
}

export function lastPasted(pane: Pane): Promise<string> {
  return pane.expand(`#{${OPTION.pasted}}`);
}

/** tmux runs the checks, the paste, the Enter and the marker with nothing in between, or none of them. */
async function pasteIf(pane: Pane, request: Paste, clear: string, watched: boolean): Promise<PasteResult> {
  const { key, text, avoidQuestions } = request;
  const { id, launchId } = pane.row;
  const alive = `#{==:#{${OPTION.launch}}#{pane_dead},${launchId}0}`;
  const line = `#{?${avoidQuestions ? ASKING : "0"},question,#{?${clear},pasted,draft}}`;
  const verdict = `#{?${alive},#{?#{||:#{pane_in_mode},#{pane_input_off}},mode,${line}},dead}`;
  const submit: Command[] = [
    ["send-keys", "-t", id, "Enter"],
    ["set-option", "-p", "-t", id, OPTION.pasted, key],
  ];
  // Our own keys set off the hook that marks a pane as touched.
  if (!watched) submit.push(["set-option", "-pu", "-t", id, OPTION.touched]);
  // tmux has no empty buffer.
  const load: Command[] = text ? [["set-buffer", "-b", BUFFER, "--", text]] : [];
  const refuse: Command[] = [["display-message", "-p", "-t", id, verdict]];
  if (text) {
    submit.unshift(["paste-buffer", "-d", "-p", "-r", "-b", BUFFER, "-t", id]);
    refuse.unshift(["delete-buffer", "-b", BUFFER]);
  }
  const [refusal] = await pane.host.run(...load, [
    "if-shell",
    "-F",
    "-t",
    id,
    `#{==:${verdict},pasted}`,
    submit,
    refuse,
  ]);
  if (refusal === undefined) return "pasted";
  // Noted now, or a mode that ends before the next scan would never be seen to change.
  if (refusal === "mode") pane.update({ ...pane.row, inMode: true });
  return refusal === "mode" || refusal === "question" || refusal === "draft" ? refusal : "dead";
}

function hasLongLine(text: string): boolean {
  // The paste brackets count as part of the line.
  const room = LINE_MODE_BYTES - 12;
  return text.length * 3 > room && text.split("\n").some((line) => Buffer.byteLength(line) > room);
}

async function inLineMode(pane: Pane): Promise<boolean> {
  const flag = process.platform === "linux" ? "-F" : "-f";
  const { stdout } = await promisify(execFile)("stty", [flag, pane.row.tty, "-a"]);
  return !stdout.includes("-icanon");
}
