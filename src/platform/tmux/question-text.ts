import type { CursorView } from "./screen.js";

export type QuestionKind = "yes-no" | "password" | "menu" | "text";

export interface Asked {
  kind: QuestionKind;
  text: string;
}

/** Only this much of a line's end is searched, which bounds the time that a pattern can take. */
const TAIL_CHARACTERS = 300;
const MENU_LINES = 25;

const WORDINGS: [QuestionKind, RegExp][] = [
  // [y/N], (yes/no/[fingerprint])?, [y,n,q,a,?]?, (y or n), (Y)es/(N)o [Yes]:, y/n?, Ok to proceed? (y)
  ["yes-no", /[[(]\s*(y(es)?|[jos])\s*([/,|]|or)\s*no?\b[^ ]*[\])](\s*[[(][^\])]*[\])])?[\s:?>›»]*$/i],
  ["yes-no", /(\by(es)?\/no?|\(y\)es\W+\(n\)o\b.*[\]:?]|\?\s*[[(](y(es)?|no?)[\])])[\s:?>]*$/i],
  ["password", /(pass(word|phrase|code|wort)|\b(pin|otp|token|secret|api.?key|(verification|2fa) code)\b).*:\s*$/i],
  ["password", /pass(word|phrase)\s*[?>›]\s*$/i],
  ["yes-no", /\b(remove|overwrite|delete|replace|continue|proceed|are you sure)\b.*\?\s*$/i],
  ["text", /\b(press|hit) [<[]?(enter|return|any key)\b[^>]*$|^#\? $|\btype .* to (confirm|continue)\b.*:\s*$/i],
];

/**
 * For tmux's own search, which is quicker than reading the screen. Every question of `WORDINGS` has a row that matches
 * this, as has a shell's prompt. It may hold no comma and no closing brace.
 */
export const MAYBE_QUESTION = "[])$:] *$|[?]|## *$|y(es)?/no?|pass(word|phrase)|(press|hit) |>>>|<ok>|<yes>";

const MARKER = /^[\s│┃|]*[❯›>▶►➜→●◉]\s+(?=\S)/u;
const KEY_HINT = /\b(enter|return) (to|=) (select|confirm|choose|submit)|arrow keys|↑/i;
const BUTTONS = /<\s*(yes|ok)\s*>/i;

function worded(line: string): QuestionKind | undefined {
  const tail = line.slice(-TAIL_CHARACTERS);
  return WORDINGS.find(([, wording]) => wording.test(tail))?.[0];
}

/** A list with one entry marked, under a question or over a hint about keys. An input box below it rules that out. */
function menuIn(lines: string[]): boolean {
  const at = lines.findLastIndex((line) => MARKER.test(`${line} x`));
  const indent = MARKER.exec(lines[at] ?? "")?.[0].length;
  if (indent === undefined) return false;
  const isEntry = (line = ""): boolean => /^[\s│┃|○◯]*/u.exec(line)?.[0].length === indent && line.length > indent;
  let [first, last] = [at, at];
  while (isEntry(lines[first - 1])) first--;
  while (isEntry(lines[last + 1])) last++;
  const after = lines.slice(last + 1);
  if (first === last || after.length > 2) return false;
  return [lines[first - 1] ?? "", ...after].some(
    (line, index) => KEY_HINT.test(line) || (index === 0 && line.includes("?")),
  );
}

/** The question that the cursor stands behind, as far as its words show. */
export function askedIn({ above, line, beforeCursor, below, cursorShown }: CursorView): Asked | undefined {
  const kind = worded(beforeCursor);
  if (kind) return { kind, text: beforeCursor.trim().slice(-TAIL_CHARACTERS) };

  // A question may end with a line break. A prompt that was answered with a bare Enter ends with a space instead.
  const last = above.at(-1) ?? "";
  const own = /^\s*[>:]?\s*$/.test(line) && !last.endsWith(" ") ? worded(last) : undefined;
  const explicit = own === "yes-no" ? !last.endsWith("?") || /y(es)?\/no?/i.test(last) : line.trim() === "";
  if (own && explicit) return { kind: own, text: last.trim().slice(-TAIL_CHARACTERS) };

  const shown = [...above, line, ...below].map((each) => each.trimEnd()).filter(Boolean);
  const recent = shown.slice(-MENU_LINES);
  const isMenu = BUTTONS.test(line) || (!cursorShown && menuIn(recent));
  return isMenu ? { kind: "menu", text: recent.join("\n") } : undefined;
}
