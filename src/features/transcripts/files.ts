import { appendFile, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { systemCode } from "../../api/errors.js";
import { MIB } from "../../api/limits.js";
import { olderLog, rotateLog } from "../../base/rotate-log.js";
import { replaceFileAsync } from "../../base/write-atomically.js";
import { departed, type Snapshot } from "./snapshot.js";

/** The log is set aside at this size, in place of the one before it. */
const LOG_BYTES = 2 * MIB;
const PRIVATE = { mode: 0o600, flush: true };

async function linesOf(path: string): Promise<string[]> {
  try {
    return (await readFile(path, "utf8")).split("\n").slice(0, -1);
  } catch (error) {
    if (systemCode(error) === "ENOENT") return [];
    throw error;
  }
}

function textOf(lines: string[]): string {
  return `${lines.join("\n")}\n`;
}

/** One seat's folder: the last snapshot of its pane, and two logs of the lines that have left it. One call at a time. */
export class TranscriptFiles {
  readonly #folder: string;
  readonly #pane: string;
  readonly #log: string;

  constructor(home: string, seat: string) {
    this.#folder = join(home, "transcripts", seat);
    this.#pane = join(this.#folder, "pane");
    this.#log = join(this.#folder, "log");
  }

  /** The log is written first, so a crash in between can repeat lines but not lose them. */
  async save(snapshot: Snapshot): Promise<void> {
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    const gone = departed(await this.#saved(), snapshot);
    if (gone.length > 0) {
      await appendFile(this.#log, textOf(gone), PRIVATE);
      rotateLog(this.#log, LOG_BYTES);
    }
    const text = textOf([`${snapshot.launchId} ${snapshot.settled}`, ...snapshot.lines]);
    await replaceFileAsync(this.#pane, (scratch) => writeFile(scratch, text, PRIVATE));
  }

  /** What is saved, continued by what the pane shows now. It writes nothing, so it works on a full disk. */
  async read(now: Snapshot | undefined): Promise<string[]> {
    const [older, log, saved] = await Promise.all([linesOf(olderLog(this.#log)), linesOf(this.#log), this.#saved()]);
    return older.concat(log, now ? departed(saved, now) : [], (now ?? saved).lines);
  }

  remove(): Promise<void> {
    return rm(this.#folder, { recursive: true, force: true });
  }

  async #saved(): Promise<Snapshot> {
    const [header = "", ...lines] = await linesOf(this.#pane);
    const [launchId = "", settled] = header.split(" ");
    return { launchId, settled: Number(settled), lines };
  }
}
