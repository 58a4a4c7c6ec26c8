import { type Backoff, backoffMs } from "./backoff.js";
import type { Log } from "./log.js";

const RETRY: Backoff = { firstMs: 50, maxMs: 2000 };

/**
 * The lifecycle of all background work. `step` runs after each `wake`, never twice at once, and once more if it was
 * woken while running. A step that throws is run again after a pause. An idle loop holds no timer.
 */
export class Loop {
  #woken = false;
  #stopped = false;
  #failures = 0;
  #running: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #timerAt = Number.POSITIVE_INFINITY;

  constructor(
    private readonly name: string,
    private readonly log: Log,
    private readonly step: () => Promise<void>,
  ) {}

  wake(): void {
    if (this.#stopped) return;
    this.#woken = true;
    this.#running ??= this.#run();
  }

  /** Wakes after `delayMs`, unless an earlier timed wake is already due. */
  wakeIn(delayMs: number): void {
    // A longer delay overflows setTimeout, which would then fire at once.
    const boundedMs = Math.min(Math.max(delayMs, 0), 2 ** 31 - 1);
    const at = performance.now() + boundedMs;
    if (this.#stopped || at >= this.#timerAt) return;
    clearTimeout(this.#timer);
    this.#timerAt = at;
    this.#timer = setTimeout(() => {
      this.#timerAt = Number.POSITIVE_INFINITY;
      this.wake();
    }, boundedMs);
  }

  /** Resolves when the step in progress has ended. Safe to call twice. */
  async stop(): Promise<void> {
    this.#stopped = true;
    clearTimeout(this.#timer);
    await this.#running;
  }

  async #run(): Promise<void> {
    // Lets `wake` record this run before the step can call `wake` again.
    await Promise.resolve();
    while (this.#woken && !this.#stopped) {
      this.#woken = false;
      try {
        await this.step();
        this.#failures = 0;
      } catch (error) {
        if (this.#failures === 0) this.log.warn({ err: error, loop: this.name }, "a step failed and will be retried");
        this.wakeIn(backoffMs(RETRY, ++this.#failures));
        break;
      }
    }
    this.#running = undefined;
  }
}
