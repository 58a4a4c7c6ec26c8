import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { systemClock } from "../../base/clock.js";
import type { TurnEnd } from "../seats/runtimes/signals.js";
import type { Entry } from "./journal.js";

export type Ending = Omit<TurnEnd, "at">;

const DETAIL_CHARACTERS = 300;
const PROGRESS_GAP_MS = 200;

/** Its time of change is that of the agent's last progress. In the journal, each step would wake the node. */
export function progressFile(folder: string): string {
  return join(folder, "progress");
}

/** 0 for a file that is not there. */
export function changedAt(path: string): number {
  return Math.floor(statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0);
}

export function detailOf(error: string): string {
  return error.slice(0, DETAIL_CHARACTERS).replace(/\s+/g, " ").trim();
}

/** Reports turns from inside an agent's pane. */
export class TurnRecorder {
  private markedAt = Number.NEGATIVE_INFINITY;
  private endedAt = 0;
  private retrying = false;

  constructor(
    private readonly folder: string,
    private readonly writeEntry: (entry: Entry) => void,
  ) {}

  /** Cheap enough to call for each piece of a stream. */
  progressed(): void {
    if (this.retrying) this.writeEntry({ retrying: "" });
    this.retrying = false;
    if (performance.now() - this.markedAt < PROGRESS_GAP_MS) return;
    this.markedAt = performance.now();
    writeFileSync(progressFile(this.folder), "\n");
  }

  retries(error: string): void {
    if (!this.retrying) this.writeEntry({ retrying: detailOf(error) });
    this.retrying = true;
  }

  ended(ending: Ending): void {
    this.retrying = false;
    this.endedAt = Math.max(systemClock.now(), this.endedAt + 1);
    this.writeEntry({ turn: { at: this.endedAt, ...ending }, retrying: "" });
  }
}
