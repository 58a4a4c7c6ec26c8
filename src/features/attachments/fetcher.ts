import { asc, eq } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import { type Backoff, backoffMs } from "../../base/backoff.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import type { Store } from "../../platform/store/store.js";
import { type Transfer, transfers } from "./tables.js";

const RETRY: Backoff = { firstMs: 100, maxMs: 3000 };
/** For each host. Every transfer buffers a few MiB. */
const AT_ONCE = 8;

interface Attempt {
  host: string;
  failures: number;
  retryAt: number;
  running?: { abort: AbortController; ended: Promise<void> } | undefined;
}

interface Dependencies {
  store: Store;
  log: Log;
  /** The table is known to be empty. */
  isIdle(): boolean;
  /** Whether it is worth trying to fetch from this host now. */
  isReady(host: string): boolean;
  /** Takes the transfer out of its table, or rejects to be called again later. */
  complete(transfer: Transfer, signal: AbortSignal): Promise<void>;
}

/** Works through the transfers: each sender's for one seat in order, and all of those side by side. */
export class Fetcher {
  readonly #attempts = new Map<string, Attempt>();
  readonly #loop: Loop;

  constructor(private readonly parts: Dependencies) {
    this.#loop = new Loop("attachments", parts.log, () => this.#startDue());
  }

  wake(): void {
    this.#loop.wake();
  }

  /** Ends the attempt at a transfer that has left its table. */
  abort(key: string): void {
    this.#attempts.get(key)?.running?.abort.abort();
  }

  async stop(): Promise<void> {
    await this.#loop.stop();
    for (const key of this.#attempts.keys()) this.abort(key);
    await Promise.all([...this.#attempts.values()].map(({ running }) => running?.ended));
  }

  async #startDue(): Promise<void> {
    const { toSeat, fromSeat, fromHost, toHost, seq, key } = transfers;
    const heads = this.parts.isIdle()
      ? []
      : await this.parts.store.db
          .selectDistinctOn([toSeat, fromSeat, fromHost, toHost], { key, seq, host: fromHost })
          .from(transfers)
          .orderBy(toSeat, fromSeat, fromHost, toHost, asc(seq));
    const keys = new Set(heads.map((head) => head.key));
    for (const [key, { running }] of this.#attempts) if (!running && !keys.has(key)) this.#attempts.delete(key);
    for (const { key, host } of heads.sort((a, b) => a.seq - b.seq)) {
      const attempt = this.#attempts.get(key) ?? { host, failures: 0, retryAt: 0 };
      if (attempt.running || !this.parts.isReady(host) || this.#runningFrom(host) >= AT_ONCE) continue;
      const waitMs = attempt.retryAt - performance.now();
      if (waitMs > 0) {
        this.#loop.wakeIn(waitMs);
        continue;
      }
      const abort = new AbortController();
      this.#attempts.set(key, attempt);
      attempt.running = { abort, ended: this.#run(key, attempt, abort.signal) };
    }
  }

  #runningFrom(host: string): number {
    return [...this.#attempts.values()].filter((each) => each.running && each.host === host).length;
  }

  async #run(key: string, attempt: Attempt, signal: AbortSignal): Promise<void> {
    const { store, log, complete } = this.parts;
    try {
      const [transfer] = await store.db.select().from(transfers).where(eq(transfers.key, key));
      if (transfer) await complete(transfer, signal);
    } catch (error) {
      if (attempt.failures === 0 && !signal.aborted)
        log.warn({ transfer: key, reason: RigError.from(error).message }, "a transfer failed and will be resumed");
      attempt.retryAt = performance.now() + backoffMs(RETRY, ++attempt.failures);
    }
    attempt.running = undefined;
    this.wake();
  }
}
