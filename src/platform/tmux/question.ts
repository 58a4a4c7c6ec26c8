import { setTimeout as sleep } from "node:timers/promises";
import { sha256 } from "../../base/secrets.js";
import { visible } from "../../base/visible.js";
import { terminalMode } from "../process/terminal-input.js";
import type { Pane } from "./pane.js";
import { type Asked, askedIn } from "./question-text.js";
import type { Command } from "./quote.js";
import { type CursorView, PLACE, viewAtCursor } from "./screen.js";
import { OPTION } from "./settings.js";

export interface Question extends Asked {
  /** The same for as long as this one question stands, also for the next node. Its repetition has another. */
  id: string;
}

/** How long a program that reads single keys is given to act on one. */
const KEY_MS = 300;

/** The question in `view`, if there is one. A password is also known by its terminal, in any language. */
export async function questionIn(pane: Pane, view: CursorView): Promise<Question | undefined> {
  let asked = askedIn(view);
  if (!asked && /[:：?]\s*$/.test(view.beforeCursor)) {
    const { lines, echo } = await terminalMode(pane.row.tty);
    if (lines && !echo) asked = { kind: "password", text: view.beforeCursor.trim() };
  }
  return asked && { ...asked, id: sha256(`${pane.row.launchId} ${view.place} ${asked.text}`).slice(0, 16) };
}

/** What the pane's program is asking now. */
export async function questionOf(pane: Pane): Promise<Question | undefined> {
  const view = pane.alive ? await viewAtCursor(pane) : undefined;
  return view && questionIn(pane, view);
}

export async function asksPassword(pane: Pane): Promise<boolean> {
  return (await questionOf(pane))?.kind === "password";
}

/**
 * Types `text` and Enter at the question `id`. False, with nothing typed, if that question has gone. It leaves the
 * pane's note of the last message as it is.
 */
export async function answerQuestion(pane: Pane, id: string, text: string): Promise<boolean> {
  const view = pane.alive ? await viewAtCursor(pane) : undefined;
  if (!view || (await questionIn(pane, view))?.id !== id) return false;
  // One line: a second would answer whatever is asked next.
  const typed = visible(text.replace(/\r?\n$/, "")).replaceAll("\n", "␊");
  const target = ["-t", pane.row.id];
  const keys: Command[] = typed ? [["send-keys", ...target, "-l", "--", typed]] : [];
  const enter: Command = ["send-keys", ...target, "Enter"];
  if (typed.length !== 1 || (await terminalMode(pane.row.tty)).lines) return sendAt(pane, view, [...keys, enter]);

  // `read -n 1` and its like take no Enter, which would then answer the next question.
  if (!(await sendAt(pane, view, keys))) return false;
  await sleep(KEY_MS);
  const after = await viewAtCursor(pane);
  const stillAsked = after?.line.trimEnd().endsWith(typed) && after.line.startsWith(view.line.trimEnd());
  if (after && stillAsked) await sendAt(pane, after, [enter]);
  return true;
}

/** tmux checks that the cursor is where `view` had it, and sends the keys, with nothing in between. */
async function sendAt(pane: Pane, view: CursorView, keys: Command[]): Promise<boolean> {
  const { id, launchId } = pane.row;
  const unchanged = `#{==:#{${OPTION.launch}}#{pane_dead}#{pane_input_off}${PLACE},${launchId}00${view.place}}`;
  const send: Command[] = [
    // In copy mode the keys would go to tmux.
    ["copy-mode", "-q", "-t", id],
    ...keys,
    ["set-option", "-pF", "-t", id, OPTION.answers, `#{e|+:0#{${OPTION.answers}},1}`],
    // Our own keys set off the hook that marks a pane as touched.
    ["if-shell", "-F", "-t", id, "#{==:#{window_active_clients},0}", [["set-option", "-pu", "-t", id, OPTION.touched]]],
  ];
  const refuse: Command[] = [["display-message", "-p", "gone"]];
  return (await pane.host.run(["if-shell", "-F", "-t", id, unchanged, send, refuse])).length === 0;
}
