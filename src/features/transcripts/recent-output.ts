import type { Pane } from "../../platform/tmux/pane.js";

/** What `clear` prints to empty the history, in tmux's escapes. Any other clearing scrolls the screen into it. */
const CLEAR_HISTORY = "\\033[3J";
/** Between this and twice as much of the newest output is kept. */
const KEPT_CHARACTERS = 128 * 1024;
// biome-ignore lint/suspicious/noControlCharactersInRegex: titles, colours and cursor movements begin with ESC
const SEQUENCE = /\x1b(?:[\]P_][^\x07\x1b]*\x07?|\[[0-?]*[ -/]*[@-~]|[ -/]*[0-~])/g;

// biome-ignore lint/suspicious/noControlCharactersInRegex: an editor or a pager draws between these two, and leaves nothing
const FULL_SCREEN = /\x1b\[\?1049h.*?(?:\x1b\[\?1049l|$)/gs;
/** Stands for the sequence that erases the rest of a line. */
const ERASE_REST = "\x1b";

/** What a line shows once carriage returns and backspaces have had their effect. */
function overwritten(line: string): string {
  const cells: string[] = [];
  let column = 0;
  for (const character of line) {
    if (character === "\r") column = 0;
    else if (character === "\b") column = Math.max(0, column - 1);
    else if (character === ERASE_REST) cells.length = column;
    else if (character >= " " || character === "\t") cells[column++] = character;
  }
  return cells.join("").trimEnd();
}

/** Output in tmux's escapes, as lines of plain text. Movements to other lines are ignored. */
export function plainLines(escaped: string): string[] {
  const text = escaped
    .replace(/\\([0-7]{3})/g, (_, octal: string) => String.fromCharCode(Number.parseInt(octal, 8)))
    .replace(FULL_SCREEN, "")
    .replace(SEQUENCE, (sequence) => (/^.\[0?K$/.test(sequence) ? ERASE_REST : ""));
  const lines = text.split("\n").map(overwritten);
  return lines.slice(0, lines.findLastIndex(Boolean) + 1);
}

/** What a pane has printed since it was last saved. tmux has dropped a history by the time it reports the clearing. */
export class RecentOutput {
  #escaped = "";

  constructor(pane: Pane) {
    pane.on("output", (escaped) => {
      this.#escaped += escaped;
      if (this.#escaped.length > 2 * KEPT_CHARACTERS) this.#escaped = this.#escaped.slice(-KEPT_CHARACTERS);
    });
  }

  /** The lines up to the last clearing. Undefined if there was none. */
  cleared(): string[] | undefined {
    const end = this.#escaped.lastIndexOf(CLEAR_HISTORY);
    return end < 0 ? undefined : plainLines(this.#escaped.slice(0, end));
  }

  reset(): void {
    this.#escaped = "";
  }
}
