import { setTimeout as sleep } from "node:timers/promises";
import { RigError } from "../../../api/errors.js";
import { sha256 } from "../../../base/secrets.js";
import type { Pane } from "../../../platform/tmux/pane.js";
import { answerQuestion, questionOf } from "../../../platform/tmux/question.js";
import { choice } from "../../alerts/definition.js";
import { type Prompt, TYPE_ANSWER } from "./prompt.js";

const KEYS = choice("keys", "Press keys", true);
const MOST_KEYS = 50;
/** Programs that read a burst of keys as one would confirm before they had moved. */
const KEY_GAP_MS = 80;
/** How long a busy program is given to show that it has read a key. */
const REDRAW_MS = 800;
/** An agent's dialog ignores keys as it opens, and an Enter after a lost Down would confirm the wrong option. */
const OPENING_MS = 1000;
/** Keys that choose within a dialog, and do not close it. */
const MOVES = /^(Up|Down|Left|Right|Home|End|PageUp|PageDown|Tab|BTab|Space)$/i;
const OTHER_KEYS = /^(Enter|Escape|BSpace|C-[a-z]|[!-~])$/i;
/** Spinners and blinking bullets move while a dialog stands, and so do the line breaks when a terminal attaches. */
const UNSTEADY = /[\s●⏺•◦·✢✳✶✻✽\u2500-\u257f\u2800-\u28ff]/g;
const SELECTION_MARK = /[❯›>→]/g;

/** A word that is no key's name is refused: tmux would type it, and the Enter after it would confirm something else. */
export function parseKeys(text: string): string[] {
  const keys = text.split(/\s+/).filter(Boolean);
  const unknown = keys.find((key) => !MOVES.test(key) && !OTHER_KEYS.test(key));
  if (keys.length > 0 && keys.length <= MOST_KEYS && unknown === undefined) return keys;
  throw new RigError(
    "invalid_argument",
    unknown === undefined ? `Give 1 to ${MOST_KEYS} keys.` : `${JSON.stringify(unknown.slice(0, 40))} is not a key.`,
    'Name them as in "Down Enter": Up, Down, Left, Right, Enter, Escape, Tab, Space, C-c, or single characters.',
  );
}

async function readScreen(pane: Pane): Promise<string> {
  const rows = pane.alive ? await pane.host.run(["capture-pane", "-p", "-J", "-t", pane.row.id]) : [];
  return rows
    .map((row) => row.trimEnd())
    .join("\n")
    .replace(/^\n+|\n+$/g, "");
}

/** The screen once it differs from `before`, or when it has had the time to. */
async function redrawn(pane: Pane, before: string): Promise<string> {
  for (let waitedMs = KEY_GAP_MS; ; waitedMs += KEY_GAP_MS) {
    await sleep(KEY_GAP_MS);
    const screen = await readScreen(pane);
    if (screen !== before || waitedMs >= REDRAW_MS) return screen;
  }
}

/** Stops early if a key has closed the dialog, since the rest would reach whatever comes next. */
async function pressKeys(pane: Pane, keys: string[], screen: string): Promise<void> {
  const dialogOn = (text: string): string => text.replace(UNSTEADY, "").replace(SELECTION_MARK, "");
  let shown = screen;
  for (const [index, key] of keys.entries()) {
    await pane.press(key);
    if (index === keys.length - 1) return;
    const after = await redrawn(pane, shown);
    if (!pane.alive || (!MOVES.test(key) && dialogOn(after) !== dialogOn(shown))) return;
    shown = after;
  }
}

/** A dialog that is known only by its screen. */
export async function dialogPrompt(pane: Pane, seat: string): Promise<Prompt> {
  const idOf = (screen: string): string => sha256(pane.row.launchId + screen.replace(UNSTEADY, "")).slice(0, 16);
  const screen = await readScreen(pane);
  const id = idOf(screen);
  const seenAt = performance.now();
  return {
    id,
    summary: `${seat} shows a dialog.`,
    detail: screen,
    choices: [KEYS],
    answer: async (_choice, text = "") => {
      const keys = parseKeys(text);
      await sleep(Math.max(seenAt + OPENING_MS - performance.now(), 0));
      if (idOf(await readScreen(pane)) !== id) return false;
      await pressKeys(pane, keys, screen);
      return true;
    },
  };
}

/** The question at a program's cursor. */
export async function questionPrompt(pane: Pane, seat: string): Promise<Prompt | undefined> {
  const question = await questionOf(pane);
  if (!question) return undefined;
  const { id, kind, text: asked } = question;
  const type = { ...choice(TYPE_ANSWER, "Answer", true), ...(kind === "password" && { secret: true }) };
  return {
    id,
    summary: `${seat} asks: ${asked.replace(/\s+/g, " ").slice(0, 200)}`,
    detail: kind === "menu" ? await readScreen(pane) : asked,
    choices: kind === "menu" ? [type, KEYS] : [type],
    answer: async (choice, text = "") => {
      if (choice === TYPE_ANSWER) return answerQuestion(pane, id, text);
      const keys = parseKeys(text);
      const screen = await readScreen(pane);
      if ((await questionOf(pane))?.id !== id) return false;
      await pressKeys(pane, keys, screen);
      return true;
    },
  };
}
