import { setTimeout as sleep } from "node:timers/promises";
import { type Backoff, backoffMs } from "../../base/backoff.js";
import { ensure } from "../../base/collections.js";
import type { Pane } from "../../platform/tmux/pane.js";

/** The pause before a look grows for as long as the program keeps printing. */
const PAUSES: Backoff = { firstMs: 40, maxMs: 500 };
/** A pane that prints this much between two looks is not listened to until the next. */
const FLOOD_BYTES = 32_768;
/** What handling one piece of output costs, in bytes' worth. */
const PIECE_BYTES = 256;
const FLOOD_PAUSE_MS = 1000;
const TICK_MS = 40;

const ticks = new Map<number, Promise<unknown>>();

/** Resolves on the tick nearest to `delayMs` from now. The looks of one tick go to tmux in one write. */
function tickIn(delayMs: number): Promise<unknown> {
  const now = performance.now();
  const at = Math.round((now + delayMs) / TICK_MS) * TICK_MS;
  return ensure(ticks, at, () => sleep(at - now, undefined, { ref: false }).then(() => ticks.delete(at)));
}

/**
 * Calls `look` soon after a pane prints, and once more when it has stopped. A silent pane costs nothing, and one that
 * never stops costs a look or two a second.
 */
export class OutputWatch {
  /** Something may have changed since the last look began. */
  unseen = false;
  #unwatch: (() => void) | undefined;
  /** Stands for the look that is due next. */
  #due: symbol | undefined;
  #bytes = 0;
  /** How many looks in a row followed output. */
  #busyLooks = 0;

  constructor(
    readonly pane: Pane,
    /** The program prints each change of its state, so a look that follows no output would find nothing. */
    private readonly printsChanges: boolean,
    private readonly look: () => void,
  ) {
    this.#listen();
  }

  /** Asks for a look, as output does. */
  touch(): void {
    this.unseen = true;
    if (!this.#due) this.#lookIn(backoffMs(PAUSES, this.#busyLooks + 1));
  }

  close(): void {
    this.#due = undefined;
    this.#unwatch?.();
  }

  #listen(): void {
    this.#unwatch ??= this.pane.watch((output) => {
      this.touch();
      this.#bytes += output.length + PIECE_BYTES;
      if (this.#bytes < FLOOD_BYTES) return;
      this.#unwatch?.();
      this.#unwatch = undefined;
      this.#lookIn(FLOOD_PAUSE_MS);
    });
  }

  #lookIn(delayMs: number): void {
    const due = Symbol();
    this.#due = due;
    void tickIn(delayMs).then(() => {
      if (this.#due !== due) return;
      this.#busyLooks = this.unseen ? this.#busyLooks + 1 : 0;
      this.#due = undefined;
      this.#bytes = 0;
      this.unseen = false;
      // Before the look, so that no output falls between the two.
      this.#listen();
      if (this.#busyLooks > 0) this.#lookIn(backoffMs(PAUSES, this.#busyLooks + 1));
      if (this.#busyLooks > 0 || !this.printsChanges) this.look();
    });
  }
}
