import { stripVTControlCharacters } from "node:util";

export interface Screen {
  /** From the top through the cursor's line, wrapped lines joined, with their colour codes. */
  lines: string[];
  cursorColumn: number;
  cursorShown: boolean;
  /** The cursor's column before anyone typed. */
  promptColumn: number;
}

// biome-ignore lint/suspicious/noControlCharactersInRegex: colour codes begin with ESC
const PLACEHOLDER = /\x1b\[(?:0;)?2m.*?(?:\x1b\[(?:0|22)[;m][\d;]*m?|$)/g;
const FRAME = /[\u2500-\u259f\u00a0]/g;
/** One run of prompt signs, at the end: `>>>`, `me@box:~$`, `In [2]:`, but not `> a >`. */
const PROMPT = /^[^>$#%❯›»]*(?:[>$#%❯›»]+|:)$/;
const INPUT_BOX = /^\s*[>❯›](?:\s|$)/;

/** Whether the input line of a pane that a person has had the chance to type into holds more than a prompt. */
export function showsDraft({ lines, cursorColumn, cursorShown, promptColumn }: Screen): boolean {
  const text = lines.map((line) =>
    stripVTControlCharacters(line.replace(PLACEHOLDER, "")).replace(FRAME, " ").trimEnd(),
  );
  // A program that draws its own cursor parks the real one below its input box.
  const box = cursorShown ? undefined : text.findLast((line) => INPUT_BOX.test(line));
  if (box !== undefined) return box.trim().length > 1;

  const line = text.pop() ?? "";
  if (line === "") return false;
  if (cursorColumn < [...line].length) return true;
  if (cursorColumn === promptColumn) return false;
  const afterSpace = cursorColumn > [...line].length;
  if (PROMPT.test(line) && (afterSpace || line.endsWith(">"))) return false;
  // Enter on an empty line shows a prompt of any shape twice.
  return !(afterSpace && text.at(-1) === line);
}
