import { asc, lt, sql } from "drizzle-orm";
import { MIB } from "../../api/limits.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import { archiveRows, type Retention } from "./archive.js";
import type { Store } from "./store.js";
import { events } from "./tables.js";

const FIRST_SWEEP_MS = 5000;
const SWEEP_EVERY_MS = 3_600_000;
const DAY_MS = 86_400_000;
/** Bounds the log that a crash has to replay, and with it the log's size on disk. */
const CHECKPOINT_AFTER_BYTES = 24 * MIB;
/** What a commit adds to the log however little it writes. */
const COMMIT_OVERHEAD_BYTES = 1024;

const eventRetention: Retention = async (tx, cutoff) => {
  // Events are in time order, so the oldest few say whether any is due; a search by time would read them all.
  const oldest = tx.db.select({ seq: events.seq }).from(events).orderBy(asc(events.seq)).limit(500);
  return archiveRows(tx, events, sql`${events.seq} = any(array(${oldest})) and ${lt(events.at, cutoff)}`, events.seq);
};

/** Archives old rows. For the embedded database it also does the work of PostgreSQL's background processes. */
export class Maintenance {
  readonly #sweep: Loop;
  readonly #tidy: Loop;
  #writtenBytes = 0;
  #stopped = false;

  constructor(
    private readonly store: Store,
    retentions: Retention[],
    retentionDays: number,
    log: Log,
  ) {
    this.#sweep = new Loop("retention", log, async () => {
      const cutoff = Date.now() - retentionDays * DAY_MS;
      for (const retain of [...retentions, eventRetention]) {
        while (!this.#stopped && (await store.write((tx) => retain(tx, cutoff))) > 0);
      }
      this.#tidy.wake();
      this.#sweep.wakeIn(SWEEP_EVERY_MS);
    });
    this.#tidy = new Loop("vacuum", log, () => this.#vacuumAndCheckpoint());
    store.on("commit", ({ writtenBytes }) => {
      this.#writtenBytes += writtenBytes + COMMIT_OVERHEAD_BYTES;
      if (this.#writtenBytes >= CHECKPOINT_AFTER_BYTES) this.#tidy.wake();
    });
    this.#sweep.wakeIn(FIRST_SWEEP_MS);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all([this.#sweep.stop(), this.#tidy.stop()]);
  }

  async #vacuumAndCheckpoint(): Promise<void> {
    if (this.store.backend.kind === "server") return;
    this.#writtenBytes = 0;
    // Autovacuum's own rule, but for a higher floor: the database serves nothing else meanwhile. Large values lie in
    // a TOAST table, in pieces of 2 KB, so a few dead rows can hold far more than their count suggests.
    await this.store.exclusive((connection) => connection`select pg_stat_force_next_flush()`);
    const bloated = await this.store.exclusive(
      (connection) => connection`
        select distinct oid::regclass::text as name from pg_class, unnest(array[oid, reltoastrelid]) part
        where relnamespace = 'rigmesh'::regnamespace and relkind = 'r'
          and pg_stat_get_dead_tuples(part) > 5000 + 0.2 * pg_stat_get_live_tuples(part)`,
    );
    for (const { name } of bloated) await this.store.exclusive((connection) => connection.unsafe(`vacuum ${name}`));
    await this.store.exclusive((connection) => connection`checkpoint`);
    this.#writtenBytes = 0;
  }
}
