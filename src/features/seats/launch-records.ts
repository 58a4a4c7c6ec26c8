import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Log } from "../../base/log.js";
import { writeAtomically } from "../../base/write-atomically.js";

/** The file is written anew once it has this many lines that later ones replace. */
const MOST_STALE_LINES = 2000;

interface LaunchRecord {
  ids: string[];
  neverStarted: boolean;
}

/** A seat's whole record, or that it has none any more. */
type Line = [seat: string, record: LaunchRecord | null];

/** The break comes first, so that a line that a crash or a full disk cut short does not spoil the next. */
const written = (line: Line): string => `\n${JSON.stringify(line)}`;

function parsed(text: string): Line[] {
  try {
    return [JSON.parse(text)];
  } catch {
    return [];
  }
}

/**
 * What the home remembers of each seat's launches, for when both the tmux server and the node have been killed. It is
 * one file of lines, since making files for each seat would take a fifth of the node's time in `rig up`.
 */
export class LaunchRecords {
  readonly #file: string;
  readonly #records = new Map<string, LaunchRecord>();
  #lines = 0;

  constructor(
    home: string,
    private readonly log: Log,
  ) {
    this.#file = join(home, "launches.jsonl");
    const text = existsSync(this.#file) ? readFileSync(this.#file, "utf8") : "";
    for (const line of text.split("\n").flatMap(parsed)) this.#apply(line);
  }

  /** The ids that mark the processes started for the seat since it was last stopped. */
  ids(seat: string): string[] {
    return this.#records.get(seat)?.ids ?? [];
  }

  /** False in a home that has only a backup's word for the seat. */
  wasLaunched(seat: string): boolean {
    return this.#records.has(seat);
  }

  addId(seat: string, launchId: string): void {
    if (!this.ids(seat).includes(launchId)) this.#change(seat, { ids: [...this.ids(seat), launchId] });
  }

  clearIds(seat: string): void {
    if (this.ids(seat).length > 0) this.#change(seat, { ids: [] });
  }

  /** The seat is in its rig, but no start of it has succeeded, so its first startup actions are still to be sent. */
  neverStarted(seat: string): boolean {
    return this.#records.get(seat)?.neverStarted ?? false;
  }

  setNeverStarted(seat: string, neverStarted: boolean): void {
    if (this.neverStarted(seat) !== neverStarted) this.#change(seat, { neverStarted });
  }

  forget(seat: string): void {
    if (this.wasLaunched(seat)) this.#save([seat, null]);
  }

  #change(seat: string, change: Partial<LaunchRecord>): void {
    this.#save([seat, { ids: [], neverStarted: false, ...this.#records.get(seat), ...change }]);
  }

  /** It never throws, so that seats can be stopped on a full disk. The next change then writes all records. */
  #save(line: Line): void {
    this.#apply(line);
    try {
      if (this.#lines - this.#records.size < MOST_STALE_LINES) appendFileSync(this.#file, written(line));
      else this.#rewrite();
    } catch (err) {
      this.#lines = Number.POSITIVE_INFINITY;
      this.log.warn({ err, seat: line[0] }, "a seat's launch could not be recorded");
    }
  }

  #rewrite(): void {
    writeAtomically(this.#file, [...this.#records].map(written).join(""));
    this.#lines = this.#records.size;
  }

  #apply([seat, record]: Line): void {
    if (record) this.#records.set(seat, record);
    else this.#records.delete(seat);
    this.#lines++;
  }
}
