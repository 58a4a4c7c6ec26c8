import { appendFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { MIB } from "../../api/limits.js";
import type { Clock } from "../../base/clock.js";
import type { JsonObject } from "../../base/json.js";
import { Masker } from "../../base/masker.js";
import { rotateLog } from "../../base/rotate-log.js";

const LARGEST_BYTES = 4 * MIB;
const LONGEST_TEXT = 16_384;

/** Writes JSON lines to `NAME.log`, and keeps one older file. It hides the secrets of everyone who used the connection. */
export class ServerLog {
  readonly file: string;
  masker = new Masker([]);
  readonly #secrets = new Set<string>();

  constructor(
    private readonly folder: string,
    server: string,
    private readonly clock: Clock,
  ) {
    this.file = join(folder, `${server}.log`);
  }

  hide(secrets: string[]): void {
    const before = this.#secrets.size;
    for (const secret of secrets) this.#secrets.add(secret);
    if (this.#secrets.size > before) this.masker = new Masker([...this.#secrets]);
  }

  write(event: string, fields: JsonObject = {}): void {
    this.#append(`${this.masker.json({ time: new Date(this.clock.now()).toISOString(), event, ...fields })}\n`);
  }

  /** Text from the server, such as its stderr, one entry for each line. */
  writeLines(event: string, text: string): void {
    const time = new Date(this.clock.now()).toISOString();
    const lines = this.masker.text(text).trimEnd().split(/\r?\n/);
    this.#append(
      lines.map((line) => `${JSON.stringify({ time, event, text: line.slice(0, LONGEST_TEXT) })}\n`).join(""),
    );
  }

  #append(lines: string): void {
    try {
      mkdirSync(this.folder, { recursive: true });
      rotateLog(this.file, LARGEST_BYTES);
      appendFileSync(this.file, lines, { mode: 0o600 });
    } catch {
      // A full disk costs log lines, not the call.
    }
  }
}
