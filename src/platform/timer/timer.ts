import { uptime } from "node:os";
import type { Clock } from "../../base/clock.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import type { Store } from "../store/store.js";

/** `setTimeout` counts on a clock that ignores corrections and, on some systems, sleep. So it is never trusted for longer. */
const CHECK_EVERY_MS = 1000;
/** A smaller difference between the two clocks is drift. */
const SMALLEST_STEP_MS = 500;
/** A check that is later than this follows a sleep. One that is less late is on a busy machine. */
const SHORTEST_SLEEP_MS = 4000;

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
  /** With how often the clock is checked while each is pending. */
  readonly #loops = new Map<Loop, number>();
  readonly #due = new Map<Loop, number>();
  #timeout: NodeJS.Timeout | undefined;
  #checkAt = Number.POSITIVE_INFINITY;
  /** The clock's time less the monotonic time, at the last check. */
  #skewMs = 0;
  /** The machine's uptime at which the next check is due. It goes on through a sleep, and no correction of the clock moves it. */
  #checkUptimeMs = 0;
  #wokeAt = 0;

  constructor(
    store: Store,
    private readonly log: Log,
  ) {
    this.#clock = store.clock;
    store.on("recover", () => {
      for (const loop of this.#loops.keys()) loop.wake();
    });
  }

  /** When the machine last woke from a sleep during which something was pending. */
  get wokeAt(): number {
    if (this.#timeout) this.#noticeSleep();
    return this.#wokeAt;
  }

  /** After a sleep or a step of the clock, the work is up to `checkEveryMs` late. Each check wakes an idle node. */
  schedule(name: string, work: DueWork, checkEveryMs = CHECK_EVERY_MS): Schedule {
    const dueAt = (timeMs: number): void => {
      if (!this.#loops.has(loop) || timeMs >= (this.#due.get(loop) ?? Number.POSITIVE_INFINITY)) return;
      this.#due.set(loop, timeMs);
      this.#arm();
    };
    const loop: Loop = new Loop(name, this.log, async () => {
      this.#due.delete(loop);
      dueAt((await work()) ?? Number.POSITIVE_INFINITY);
    });
    this.#loops.set(loop, checkEveryMs);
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
    let delayMs = Number.POSITIVE_INFINITY;
    for (const [loop, timeMs] of this.#due)
      delayMs = Math.min(delayMs, Math.max(timeMs - now, 0), this.#loops.get(loop) ?? 0);
    if (monotonic + delayMs >= this.#checkAt) return;
    if (!this.#timeout) [this.#skewMs, this.#checkUptimeMs] = [now - monotonic, uptime() * 1000 + delayMs];
    clearTimeout(this.#timeout);
    this.#checkAt = monotonic + delayMs;
    this.#timeout = setTimeout(() => this.#check(), delayMs).unref();
  }

  #noticeSleep(): void {
    const uptimeMs = uptime() * 1000;
    if (uptimeMs - this.#checkUptimeMs < SHORTEST_SLEEP_MS) return;
    this.#checkUptimeMs = uptimeMs;
    this.#wokeAt = this.#clock.now();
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
