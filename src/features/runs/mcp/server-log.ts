import { appendFileSync, mkdirSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { MIB } from "../../../api/limits.js";
import type { JsonObject } from "../../../base/json.js";
import { Masker } from "../../../base/masker.js";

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
  ) {
    this.file = join(folder, `${server}.log`);
  }

  hide(secrets: string[]): void {
    const before = this.#secrets.size;
    for (const secret of secrets) this.#secrets.add(secret);
    if (this.#secrets.size > before) this.masker = new Masker([...this.#secrets]);
  }

  write(event: string, fields: JsonObject = {}): void {
    this.#append(`${this.masker.json({ time: new Date().toISOString(), event, ...fields })}\n`);
  }

  /** What the server said of its own accord, a line each. */
  said(event: string, text: string): void {
    const time = new Date().toISOString();
    const lines = this.masker.text(text).trimEnd().split(/\r?\n/);
    this.#append(
      lines.map((line) => `${JSON.stringify({ time, event, text: line.slice(0, LONGEST_TEXT) })}\n`).join(""),
    );
  }

  #append(lines: string): void {
    try {
      const size = statSync(this.file, { throwIfNoEntry: false })?.size;
      if (size === undefined) mkdirSync(this.folder, { recursive: true });
      else if (size >= LARGEST_BYTES) renameSync(this.file, `${this.file}.1`);
      appendFileSync(this.file, lines, { mode: 0o600 });
    } catch {
      // A full disk costs log lines, not the call.
    }
  }
}
