import { uptime } from "node:os";
import type { Clock } from "../../base/clock.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import type { Store } from "../store/store.js";

/** `setTimeout` counts on a clock that ignores corrections and, on some systems, sleep. So it is never trusted for longer. */
const CHECK_EVERY_MS = 1000;
/** A smaller difference between the two clocks is drift. */
const SMALLEST_STEP_MS = 500;
/** A longer gap between two checks is a sleep, and a shorter one a busy machine. */
const SHORTEST_SLEEP_SECONDS = 5;

/** Does all that is due, and resolves to the next due time, if there is one. It is safe to call early. */
export type DueWork = () => Promise<number | null | undefined>;

export interface Schedule {
  /** Says that something is due at this time. Call it after the commit that stored the time. */
  dueAt(timeMs: number): void;
  /** Runs the work now, as its owner must once it is ready to. */
  scan(): void;
  stop(): Promise<void>;
}

/**
 * The one way to act at a time of day. Due times live in their owners' rows and the timer remembers only each owner's
 * next, so a restart loses none. Owners scan again when the database comes back, and when the clock steps.
 */
export class Timer {
  readonly #clock: Clock;
  readonly #loops = new Set<Loop>();
  readonly #due = new Map<Loop, number>();
  #timeout: NodeJS.Timeout | undefined;
  #checkAt = Number.POSITIVE_INFINITY;
  /** The clock's time less the monotonic time, at the last check. */
  #skewMs = 0;
  /** The machine's uptime at the last check. It goes on through a sleep, and no correction of the clock moves it. */
  #uptime = 0;
  #wokeAt = 0;

  constructor(
    store: Store,
    private readonly log: Log,
  ) {
    this.#clock = store.clock;
    store.on("recover", () => {
      for (const loop of this.#loops) loop.wake();
    });
  }

  /** When the machine last woke from a sleep during which something was pending. */
  get wokeAt(): number {
    if (this.#timeout) this.#noticeSleep();
    return this.#wokeAt;
  }

  schedule(name: string, work: DueWork): Schedule {
    const dueAt = (timeMs: number): void => {
      if (!this.#loops.has(loop) || timeMs >= (this.#due.get(loop) ?? Number.POSITIVE_INFINITY)) return;
      this.#due.set(loop, timeMs);
      this.#arm();
    };
    const loop: Loop = new Loop(name, this.log, async () => {
      this.#due.delete(loop);
      dueAt((await work()) ?? Number.POSITIVE_INFINITY);
    });
    this.#loops.add(loop);
    const stop = (): Promise<void> => {
      this.#loops.delete(loop);
      this.#due.delete(loop);
      return loop.stop();
    };
    return { dueAt, scan: () => loop.wake(), stop };
  }

  #arm(): void {
    if (this.#due.size === 0) return;
    const [now, monotonic] = [this.#clock.now(), performance.now()];
    const delayMs = Math.min(Math.max(Math.min(...this.#due.values()) - now, 0), CHECK_EVERY_MS);
    if (monotonic + delayMs >= this.#checkAt) return;
    if (!this.#timeout) [this.#skewMs, this.#uptime] = [now - monotonic, uptime()];
    clearTimeout(this.#timeout);
    this.#checkAt = monotonic + delayMs;
    this.#timeout = setTimeout(() => this.#check(), delayMs).unref();
  }

  #noticeSleep(): void {
    const before = this.#uptime;
    this.#uptime = uptime();
    if (this.#uptime - before >= SHORTEST_SLEEP_SECONDS) this.#wokeAt = this.#clock.now();
  }

  #check(): void {
    this.#noticeSleep();
    const now = this.#clock.now();
    const stepped = Math.abs(now - performance.now() - this.#skewMs) >= SMALLEST_STEP_MS;
    this.#timeout = undefined;
    this.#checkAt = Number.POSITIVE_INFINITY;
    for (const [loop, timeMs] of this.#due) {
      if (timeMs > now && !stepped) continue;
      this.#due.delete(loop);
      loop.wake();
    }
    this.#arm();
  }
}
