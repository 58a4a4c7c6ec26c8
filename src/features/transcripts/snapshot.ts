import type { Pane } from "../../platform/tmux/pane.js";

/** All that tmux held of one launch at one time: its history, then its screen. */
export interface Snapshot {
  launchId: string;
  /** How many of `lines` had scrolled off the screen for certain, and so can no longer change. */
  settled: number;
  lines: string[];
  /** If the pane was cleared since the last snapshot: what it printed in between, up to then. */
  cleared?: string[] | undefined;
}

export const RELAUNCHED = "--- the seat was started again ---";
export const BREAK = "--- the pane was cleared, or scrolled faster than it was saved ---";

/** So many equal lines in a row are taken for the same place. */
const ENOUGH_OVERLAP = 100;
/** Fewer could be chance. */
const LEAST_OVERLAP = 5;

export async function takeSnapshot(pane: Pane): Promise<Snapshot> {
  const { id, launchId } = pane.row;
  const [height, ...rows] = await pane.host.run(
    ["display-message", "-p", "-t", id, "#{pane_height}"],
    ["capture-pane", "-p", "-J", "-S", "-", "-t", id],
  );
  const lines = rows.map((row) => row.trimEnd());
  const lastText = (): number => lines.findLastIndex((line) => line !== "");
  // tmux's own notice, at the foot of the screen.
  if (lines[lastText()]?.startsWith("Pane is dead (")) lines.length = lastText();
  lines.length = lastText() + 1;
  return { launchId, settled: Math.min(Math.max(0, rows.length - Number(height)), lines.length), lines };
}

/** The lines of `before` that tmux no longer has in `after`. It keeps no count of what it drops, so text is compared. */
export function departed(before: Snapshot, after: Snapshot): string[] {
  const cleared = after.cleared ? [...after.cleared, BREAK] : [];
  if (before.lines.length === 0) return cleared;
  if (before.launchId !== after.launchId) return [...before.lines, RELAUNCHED, ...cleared];
  if (after.cleared) return [...before.lines, ...cleared];
  const lastStart = Math.max(0, before.settled - LEAST_OVERLAP - 1);
  for (let start = 0; start <= lastStart; start++) {
    const end = Math.min(before.settled - start, ENOUGH_OVERLAP);
    // The first line is left out, as tmux may have dropped only the first rows of a wrapped one.
    let equal = 1;
    while (equal < end && before.lines[start + equal] === after.lines[equal]) equal++;
    if (equal >= end) return before.lines.slice(0, start);
  }
  return [...before.lines, BREAK];
}
