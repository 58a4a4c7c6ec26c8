import { setTimeout as sleep } from "node:timers/promises";
import { type Backoff, backoffMs } from "../../../base/backoff.js";
import { hasUnreadInput } from "../../../platform/process/terminal-input.js";
import type { Pane } from "../../../platform/tmux/pane.js";

/** `unread`: the seat is being stopped, and its program has not read the text. `unknown`: it ended, and may not have. */
export type ReadOutcome = "read" | "unread" | "unknown";

const RECHECK: Backoff = { firstMs: 1, maxMs: 500 };
/** A program that ends this soon after a paste has read it and then ended, before it could be seen to. */
const PROMPT_EXIT_MS = 1000;
/** Within this time of the last read, the program is taken to be in the middle of a burst. */
const BURST_MS = 100;
const RESPONSE_MS = 25;
/** A terminal holds this much itself, so none of it is left in tmux. */
const SMALL_CHARACTERS = 4000;

/** Waits for a program to read what was pasted. tmux takes any amount, and keeps in memory what the program does not. */
export class ReadWait {
  readonly #interrupted = new AbortController();
  #abandoned = false;
  #readAt = Number.NEGATIVE_INFINITY;
  #uncheckedCharacters = 0;

  constructor(
    private readonly pane: Pane,
    /** The program is our own and always reads, so while it runs, small texts are checked only now and then. */
    private readonly alwaysReads: boolean,
  ) {}

  async after(characters: number): Promise<ReadOutcome> {
    const { pane } = this;
    const { signal } = this.#interrupted;
    const startedAt = performance.now();
    this.#uncheckedCharacters += characters;
    const small = this.#uncheckedCharacters < SMALL_CHARACTERS;
    const inBurst = small && startedAt - this.#readAt < BURST_MS;
    if (this.alwaysReads && (inBurst || (small && (await this.#responds())))) return "read";
    // tmux may answer a paste before it writes the text. By its next answer it has.
    if (!inBurst) await pane.host.run();
    for (let checks = 1; ; checks++) {
      if (this.#abandoned) throw new Error("The node is stopping; the next one will wait for the program to read.");
      const unread = pane.alive ? await hasUnreadInput(pane.row.tty) : undefined;
      if (unread === undefined) return performance.now() - startedAt < PROMPT_EXIT_MS ? "read" : "unknown";
      if (!unread) break;
      if (signal.aborted && pane.alive && !this.#abandoned) return "unread";
      await sleep(backoffMs(RECHECK, checks), undefined, { signal }).catch(() => {});
    }
    this.#readAt = performance.now();
    this.#uncheckedCharacters = 0;
    return "read";
  }

  /** Output shows that the program runs, at a small part of the cost of opening its terminal. */
  #responds(): Promise<boolean> | false {
    const { pane } = this;
    if (!pane.watched) return false;
    return new Promise((resolve) => {
      const finish = (printed: boolean): void => {
        clearTimeout(timer);
        pane.off("output", heard);
        if (printed) this.#readAt = performance.now();
        resolve(printed);
      };
      const heard = (): void => finish(true);
      const timer = setTimeout(finish, RESPONSE_MS, false);
      pane.on("output", heard);
    });
  }

  abandon(): void {
    this.#abandoned = true;
    this.close();
  }

  close(): void {
    this.#interrupted.abort();
  }
}
