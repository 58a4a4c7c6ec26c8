import { closeSync, constants, openSync, writeSync } from "node:fs";
import { systemCode } from "../../api/errors.js";
import { WORKING_TITLE } from "../../api/work.js";
import { visible } from "../../base/visible.js";

const SHOWN_CHARACTERS = 4000;
/** Of a longer backlog, the older half is never shown. */
const BACKLOG_CHARACTERS = 1024 * 1024;
const RETRY_MS = 10;
/** A worker that goes straight on to its next item stays `working`, which spares tmux two changes an item. */
const IDLE_AFTER_MS = 100;

/** Writes to a worker's pane, and never waits for it: a frozen tmux must hold up neither this worker nor the others. */
export class PaneScreen {
  readonly #tty: number;
  readonly #idle = setTimeout(() => this.#working || this.#setTitle("idle"), IDLE_AFTER_MS);
  #working = false;
  #title = "";
  #shownTitle = "";
  #backlog = "";
  /** What the terminal has yet to take of the last write. */
  #rest = Buffer.alloc(0);
  #flushing: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(tty: string) {
    this.#tty = openSync(tty, constants.O_WRONLY | constants.O_NOCTTY | constants.O_NONBLOCK);
  }

  print(prefix: string, line: string): void {
    const shown = line.length > SHOWN_CHARACTERS ? `${line.slice(0, SHOWN_CHARACTERS)}…` : line;
    this.#backlog += `${prefix}${visible(shown)}\n`;
    if (this.#backlog.length > BACKLOG_CHARACTERS) {
      const kept = this.#backlog.slice(this.#backlog.indexOf("\n", BACKLOG_CHARACTERS / 2));
      this.#backlog = `rigmesh: some lines came faster than the pane could show them.${kept}`;
    }
    this.#flushIn(0);
  }

  setWorking(working: boolean): void {
    this.#working = working;
    if (working) this.#setTitle(WORKING_TITLE);
    else this.#idle.refresh();
  }

  close(): void {
    clearTimeout(this.#idle);
    this.#flush();
    clearTimeout(this.#flushing);
    this.#closed = true;
    closeSync(this.#tty);
  }

  #setTitle(title: string): void {
    this.#title = title;
    if (title !== this.#shownTitle) this.#flushIn(0);
  }

  #flushIn(ms: number): void {
    if (!this.#closed) this.#flushing ??= setTimeout(() => this.#flush(), ms);
  }

  #flush(): void {
    clearTimeout(this.#flushing);
    this.#flushing = undefined;
    try {
      while (this.#rest.length > 0 || this.#takeBacklog()) {
        this.#rest = this.#rest.subarray(writeSync(this.#tty, this.#rest));
      }
    } catch (error) {
      // Any other error means that the pane has gone, which its shell reports.
      if (systemCode(error) === "EAGAIN") this.#flushIn(RETRY_MS);
    }
  }

  #takeBacklog(): boolean {
    const title = this.#title === this.#shownTitle ? "" : `\x1b]2;${this.#title}\x07`;
    this.#rest = Buffer.from(title + this.#backlog);
    this.#shownTitle = this.#title;
    this.#backlog = "";
    return this.#rest.length > 0;
  }
}
