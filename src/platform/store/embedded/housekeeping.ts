import { MIB } from "../../../api/limits.js";
import type { Log } from "../../../base/log.js";
import { Loop } from "../../../base/loop.js";
import type { Store } from "../store.js";
import { DROP_TEMPLATES } from "./template.js";

/** Bounds the log that a crash has to replay, and with it the log's size on disk. */
const CHECKPOINT_AFTER_BYTES = 24 * MIB;
/** What a commit adds to the log however little it writes. */
const COMMIT_OVERHEAD_BYTES = 1024;
/** Transaction ids wrap around at twenty times this age, and rows that are not frozen by then are lost. */
const FREEZE_AT_AGE = 100_000_000;

/** Does the work of PostgreSQL's background processes, which the embedded database lacks. On a server it does nothing. */
export class Housekeeping {
  readonly #loop: Loop;
  #writtenBytes = 0;

  constructor(
    private readonly store: Store,
    log: Log,
  ) {
    this.#loop = new Loop("vacuum", log, () =>
      store.checkpointLock(async () => {
        this.#writtenBytes = 0;
        await this.#vacuum();
        await this.#freeze();
        await this.#run("checkpoint");
        this.#writtenBytes = 0;
      }),
    );
    store.on("commit", ({ writtenBytes }) => this.wrote(writtenBytes + COMMIT_OVERHEAD_BYTES));
  }

  /** Commits count by themselves, except for what their statements copy inside the database. */
  wrote(bytes: number): void {
    this.#writtenBytes += bytes;
    if (this.#writtenBytes >= CHECKPOINT_AFTER_BYTES) this.wake();
  }

  wake(): void {
    if (this.store.backend.kind === "embedded") this.#loop.wake();
  }

  stop(): Promise<void> {
    return this.#loop.stop();
  }

  /** Writes get their turn between statements. */
  #run(statement: string) {
    return this.store.exclusive((connection) => connection.unsafe(statement));
  }

  async #vacuum(): Promise<void> {
    // Autovacuum's own rule, but for a higher floor: the database serves nothing else meanwhile. Large values lie in
    // a TOAST table, in pieces of 2 KB, so a few dead rows can hold far more than their count suggests.
    await this.#run("select pg_stat_force_next_flush()");
    const bloated = await this.#run(`
      select distinct oid::regclass::text as name from pg_class, unnest(array[oid, reltoastrelid]) part
      where relnamespace = 'rigmesh'::regnamespace and relkind = 'r'
        and pg_stat_get_dead_tuples(part) > 5000 + 0.2 * pg_stat_get_live_tuples(part)`);
    for (const { name } of bloated) await this.#run(`vacuum ${name}`);
  }

  async #freeze(): Promise<void> {
    const [old] = await this.#run(`select from pg_database where age(datfrozenxid) > ${FREEZE_AT_AGE}`);
    if (!old) return;
    // A database that the first release made still has them.
    for (const statement of DROP_TEMPLATES) await this.#run(statement);
    const tables = await this.#run(`
      select oid::regclass::text as name from pg_class
      where relkind in ('r', 't') and age(relfrozenxid) > ${FREEZE_AT_AGE / 2}`);
    for (const { name } of tables) await this.#run(`vacuum (freeze, process_toast off) ${name}`);
    await this.#run("vacuum (only_database_stats)");
  }
}
