import type { Pane } from "./pane.js";
import { OPTION } from "./settings.js";

/** What a pane shows around its cursor, as plain text. */
export interface CursorView {
  /** The lines above the cursor's, wrapped ones joined, with the spaces that the program printed at their ends. */
  above: string[];
  line: string;
  below: string[];
  column: number;
  cursorShown: boolean;
  /** What `PLACE` came to. */
  place: string;
}

/** Changes when the cursor moves or the screen scrolls, and with each answer. */
export const PLACE = `#{cursor_x}/#{cursor_y}/#{history_size}/#{${OPTION.answers}}`;
const VIEW_ATTEMPTS = 3;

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
      ["display-message", "-p", "-t", id, `#{cursor_flag} #{pane_height} ${PLACE}`],
      ["capture-pane", "-p", "-J", "-S", "-5", "-E", String(row), "-t", id],
      ["display-message", "-p", divider],
      ["capture-pane", "-p", "-S", String(row + 1), "-t", id],
    );
    const [shown, height, place = ""] = state.split(" ");
    const [column = 0, cursorRow = 0] = place.split("/").map(Number);
    lastRow.set(pane, cursorRow);
    if (cursorRow !== row) continue;
    const end = lines.lastIndexOf(divider);
    const below = row + 1 < Number(height) ? lines.slice(end + 1) : [];
    return {
      above: lines.slice(0, end - 1),
      line: lines[end - 1] ?? "",
      below,
      column,
      cursorShown: shown === "1",
      place,
    };
  }
  return undefined;
}
