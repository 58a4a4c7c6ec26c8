import type { Activity } from "../seats/runtimes/runtime.js";

/** Dialogs and status lines are at the foot of the screen; above them is the conversation, which may say anything. */
const FOOT_LINES = 14;
const CHOSEN = /^[\s│]*[❯›>→] \d+\. /;
const KEY_HINT = /enter (to )?(confirm|continue|select)|esc(ape)?(\/\S+)? (to )?(cancel|decline|go back|back|exit)/i;
const WORKING = /esc to interrupt/i;
const INPUT_BOX = /^[\s│]*[>❯›](\s|$)/;
/** Claude Code's notice that it waits for a limit's reset. It names a key as a dialog does, and is none. */
export const CONTINUES_BY_ITSELF = /^\s+Continuing automatically .*esc to cancel/;
/** Codex draws its input box before it is ready, and keeps what is sent until then. Escape would take that back. */
const STILL_STARTING = /^\s+Waiting for startup\s+· esc cancel/;

export function footOf(screen: string[]): string[] {
  return screen.filter((line) => line.trim() !== "").slice(-FOOT_LINES);
}

/** The first line of what the input box holds. */
export function inputOn(screen: string[]): string {
  return (screen.findLast((line) => INPUT_BOX.test(line)) ?? "").replace(INPUT_BOX, "").trim();
}

/** What an agent's screen shows it to be doing. It is used when the agent reports no state. */
export function activityOn(screen: string[]): Activity {
  const foot = footOf(screen).filter((line) => !CONTINUES_BY_ITSELF.test(line));
  // A dialog takes the place of the input box, so nothing above the last marked line is part of one.
  const marked = foot.findLastIndex((line) => INPUT_BOX.test(line));
  const lowest = foot.slice(Math.max(marked, 0));
  if (lowest.some((line) => STILL_STARTING.test(line))) return "unknown";
  if (lowest.some((line) => CHOSEN.test(line) || KEY_HINT.test(line))) return "needs_input";
  if (foot.some((line) => WORKING.test(line))) return "running";
  return marked >= 0 ? "idle" : "unknown";
}

/** Whether a framed input box still holds `text`, or the label that stands for a long paste. */
export function showsUnsent(screen: string[], text: string): boolean {
  const row = screen.findLastIndex((line) => INPUT_BOX.test(line));
  if (activityOn(screen) !== "idle" || !/^\s*╭?─{10}/.test(screen[row - 1] ?? "")) return false;
  const held = inputOn(screen);
  const start = text.trim().split("\n")[0]?.slice(0, 20).trim();
  return held.startsWith("[Pasted text") || (!!start && held.startsWith(start));
}
