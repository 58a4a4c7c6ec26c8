import type { Pane } from "./pane.js";
import { OPTION } from "./settings.js";

/** What a pane shows around its cursor, as plain text. */
export interface CursorView {
  /** The lines above the cursor's, wrapped ones joined, with the spaces that the program printed at their ends. */
  above: string[];
  line: string;
  /** `line` up to the cursor. What follows may be left over from text that the program has written over. */
  beforeCursor: string;
  below: string[];
  column: number;
  cursorShown: boolean;
  /** What `PLACE` came to. */
  place: string;
}

/** Changes when the cursor moves or the screen scrolls, and with each answer. */
export const PLACE = `#{cursor_x}/#{cursor_y}/#{history_size}/#{${OPTION.answers}}`;
const VIEW_ATTEMPTS = 3;
const WIDE = /[\u1100-\u115f\u2e80-\u{10ffff}\p{Emoji_Presentation}]/u;

/** The row of each pane's cursor at the last look, which is usually where it still is. */
const lastRow = new WeakMap<Pane, number>();

/** Undefined if the cursor changes rows too fast to be read: the program is then printing, not asking. */
export async function viewAtCursor(pane: Pane): Promise<CursorView | undefined> {
  const { id } = pane.row;
  for (let attempt = 0; attempt < VIEW_ATTEMPTS; attempt++) {
    // capture-pane takes only a number for the row, so the same command list checks that it was the right one.
    const row = lastRow.get(pane) ?? 0;
    const divider = `end of ${pane.row.launchId}`;
    const [state = "", ...lines] = await pane.host.run(
      ["display-message", "-p", "-t", id, `#{cursor_flag} #{pane_width} #{pane_height} ${PLACE}`],
      ["capture-pane", "-p", "-J", "-S", "-5", "-E", String(row), "-t", id],
      ["display-message", "-p", divider],
      ["capture-pane", "-p", "-S", String(row + 1), "-t", id],
    );
    const [shown, width, height, place = ""] = state.split(" ");
    const [column = 0, cursorRow = 0] = place.split("/").map(Number);
    lastRow.set(pane, cursorRow);
    if (cursorRow !== row) continue;
    const end = lines.lastIndexOf(divider);
    const below = row + 1 < Number(height) ? lines.slice(end + 1) : [];
    const line = lines[end - 1] ?? "";
    const characters = [...line];
    const wrapped = Math.max(0, Math.ceil(characters.length / Number(width)) - 1) * Number(width);
    // Wide characters hide a wrap from this count, so a line that has any is taken whole.
    const beforeCursor = WIDE.test(line) ? line : characters.slice(0, wrapped + column).join("");
    return { above: lines.slice(0, end - 1), line, beforeCursor, below, column, cursorShown: shown === "1", place };
  }
  return undefined;
}
