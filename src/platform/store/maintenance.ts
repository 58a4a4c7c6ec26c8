import { asc, lt, sql } from "drizzle-orm";
import { LIMITS } from "../../api/limits.js";
import type { Log } from "../../base/log.js";
import type { Schedule, Timer } from "../timer/timer.js";
import { archivedSources, archiveRows, pruneArchive, type Retention, ROWS_A_MOVE } from "./archive.js";
import { Housekeeping } from "./embedded/housekeeping.js";
import type { Store } from "./store.js";
import { events } from "./tables.js";
import type { Transaction } from "./transaction.js";

const FIRST_SWEEP_MS = 5000;
const SWEEP_EVERY_MS = 3_600_000;
/** A sweep is always pending, and in no hurry. */
const CHECK_EVERY_MS = 10_000;
const DAY_MS = 86_400_000;

export interface RetentionPolicy {
  retentions: Retention[];
  retentionDays: number;
  /** Without it the archive is kept for ever. */
  archiveDays?: number | undefined;
  /** A peer's repeats are known by the archived rows of these tables, so they stay until every peer has been back. */
  deduplicating?: { tables: string[]; peersSeenAt(): number };
}

const eventRetention: Retention = async (tx, cutoff) => {
  // Events are in time order, so the oldest few say whether any is due; a search by time would read them all.
  const oldest = tx.db.select({ seq: events.seq }).from(events).orderBy(asc(events.seq)).limit(ROWS_A_MOVE);
  return archiveRows(tx, events, sql`${events.seq} = any(array(${oldest})) and ${lt(events.at, cutoff)}`, events.seq);
};

/** Archives old rows and prunes the archive, once an hour. */
export class Maintenance {
  readonly #sweep: Schedule;
  readonly #housekeeping: Housekeeping;
  #stopped = false;

  constructor(
    private readonly store: Store,
    private readonly policy: RetentionPolicy,
    timer: Timer,
    log: Log,
  ) {
    this.#housekeeping = new Housekeeping(store, log);
    const sweep = async (): Promise<number> => {
      const now = store.clock.now();
      for (const retain of [...policy.retentions, eventRetention]) {
        await this.#repeat((tx) => retain(tx, now - policy.retentionDays * DAY_MS));
      }
      if (policy.archiveDays !== undefined) await this.#prune(now, policy.archiveDays * DAY_MS);
      this.#housekeeping.wake();
      return now + SWEEP_EVERY_MS;
    };
    this.#sweep = timer.schedule("retention", sweep, CHECK_EVERY_MS);
    this.#sweep.dueAt(store.clock.now() + FIRST_SWEEP_MS);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all([this.#sweep.stop(), this.#housekeeping.stop()]);
  }

  async #prune(now: number, keptMs: number): Promise<void> {
    const { deduplicating } = this.policy;
    for await (const source of archivedSources(this.store.db)) {
      // The day is for a peer that is back to send all that it had waiting.
      const needed = deduplicating?.tables.includes(source) ? deduplicating.peersSeenAt() - DAY_MS : now;
      await this.#repeat((tx) => pruneArchive(tx, source, Math.min(now - keptMs, needed)));
    }
  }

  /** One commit at a time, so that other writes get their turn. */
  async #repeat(step: (tx: Transaction) => Promise<number>): Promise<void> {
    while (!this.#stopped && (await this.store.write(step)) > 0) this.#housekeeping.wrote(LIMITS.pageBytes);
  }
}
