import { EventEmitter } from "node:events";
import type postgres from "postgres";
import { RigError } from "../../api/errors.js";
import { type Clock, systemClock } from "../../base/clock.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import { mutex } from "../../base/mutex.js";
import { type Database, databaseOver, outage, type Pool, SESSION_SETTINGS, type Sql, unavailable } from "./database.js";
import { type BatchWork, GroupCommit, type Lane } from "./group-commit.js";
import { migrate } from "./migrate.js";
import { checkPooler } from "./pooler.js";
import { type Backend, CONNECTION_OPTIONS, claimSession, inTransaction, reserved, withLongTimeout } from "./session.js";
import { type EventLabel, OpenTransaction, type Transaction } from "./transaction.js";

const SEQ_BLOCK = 100_000_000;
/** More than any one commit takes. */
const SEQ_RESERVE = 10_000_000;

/** Counting a large table, as a check of the database does, takes longer than any other query. */
const SNAPSHOT_TIMEOUT_SECONDS = 300;

interface StoreEvents {
  commit: [{ durationMs: number; writtenBytes: number; emitted: EventLabel[] }];
  /** The database is back. A commit that was cut off may have landed without its effects, so rescan. */
  recover: [];
  lose: [];
}

/** The node's one way to its database. */
export class Store extends EventEmitter<StoreEvents> {
  /** For reads outside a write. It sees committed data only. */
  readonly db: Database;
  /** Held to vacuum or checkpoint the embedded database, and to read its files, which those would change. */
  readonly checkpointLock = mutex();
  readonly #writer: Pool;
  readonly #reader: Pool;
  readonly #writerDb: Database;
  readonly #commits = new GroupCommit((work, mayAssumeNew) => this.#transact(work, mayAssumeNew));
  readonly #reconnect: Loop;
  #current: OpenTransaction | undefined;
  #claimed = false;
  #pooled = false;
  /** Why the last try to get the database back failed. */
  #obstacle: RigError | undefined;
  #nextSeq = 0;
  #seqEnd = 0;

  private constructor(
    readonly backend: Backend,
    private readonly log: Log,
    readonly clock: Clock,
  ) {
    super();
    this.setMaxListeners(0);
    this.#writer = backend.connect({ ...CONNECTION_OPTIONS, onclose: () => this.#lost() });
    const connection = { ...CONNECTION_OPTIONS.connection, ...SESSION_SETTINGS };
    // The embedded database has room for one connection only.
    this.#reader =
      backend.kind === "embedded" ? this.#writer : backend.connect({ ...CONNECTION_OPTIONS, max: 2, connection });
    // A pooler refuses the settings that a reader gives at login, so behind one reads share the writer too.
    this.db = databaseOver(this.#reader, () => (this.#pooled ? this.#writer : this.#reader));
    this.#writerDb = databaseOver(this.#writer, (text) => {
      if (!this.#current) throw new Error("a transaction was used after it ended");
      return this.#current.connectionFor(text);
    });
    this.#reconnect = new Loop("database", log, async () => {
      if (this.#claimed) return;
      await this.#claim().catch((error) => {
        this.#obstacle = outage(error) ?? unavailable(error);
        throw error;
      });
      this.#obstacle = undefined;
      log.info("the database is back");
      this.emit("recover");
    });
  }

  static async open(backend: Backend, log: Log, clock: Clock = systemClock): Promise<Store> {
    const store = new Store(backend, log, clock);
    try {
      await store.#claim((sql) => withLongTimeout(store.#writer, () => inTransaction(sql, () => migrate(sql))));
    } catch (error) {
      await store.close();
      throw error instanceof RigError ? error : unavailable(error);
    }
    return store;
  }

  get available(): boolean {
    return this.#claimed;
  }

  /** Resolves once `work` is committed. If it throws, nothing of it is. */
  readonly write: <T>(work: (tx: Transaction) => T | Promise<T>) => Promise<T> = (work) =>
    this.operation(async (tx) => [await work(tx)])(undefined);

  /** A write for hot paths: all calls that share a commit reach `work` together, in the order they were made. */
  operation<I, O>(work: BatchWork<I, O>, laneOf?: (input: I) => Lane): (input: I) => Promise<O> {
    return this.#commits.operation(work, laneOf);
  }

  /** For a source of writes to pause on: undefined if the store has room for more now, else a promise of that. */
  room(): Promise<void> | undefined {
    return this.#commits.room();
  }

  /** Lends the writing connection outside any transaction. No write happens until `work` ends. */
  async exclusive<T>(work: (sql: postgres.ReservedSql) => Promise<T>): Promise<T> {
    this.#checkClaimed();
    return reserved(this.#writer, (connection) => {
      this.#checkClaimed();
      return work(connection);
    });
  }

  /** Lends a connection that sees the database as it is now, however long `work` takes. */
  async snapshot<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    const embedded = this.backend.kind === "embedded";
    const pool = embedded
      ? this.#writer
      : this.backend.connect({ ...CONNECTION_OPTIONS, query_timeout: SNAPSHOT_TIMEOUT_SECONDS });
    return reserved(pool, (sql) =>
      inTransaction(sql, async () => {
        await sql`set transaction isolation level repeatable read, read only`;
        return work(sql);
      }),
    ).finally(() => embedded || pool.end({ timeout: 0 }));
  }

  /** One transaction that may replace the tables themselves. Sequence numbers go on rising, so cursors stay good. */
  rebuild<T>(work: (sql: Sql, db: Database) => Promise<T>): Promise<T> {
    return withLongTimeout(this.#writer, () =>
      this.exclusive((sql) =>
        inTransaction(sql, async () => {
          const result = await work(
            sql,
            databaseOver(this.#writer, () => sql),
          );
          await sql`update rigmesh.counter set next = greatest(next, ${this.#seqEnd})`;
          return result;
        }),
      ),
    );
  }

  /** Keeps cursors good after a restore over a database whose numbers are unknown: it skips 10,000 starts' worth. */
  async skipLostSeqs(): Promise<void> {
    await this.exclusive((sql) => sql`update rigmesh.counter set next = next + ${10_000 * SEQ_BLOCK}`);
  }

  async close(): Promise<void> {
    await this.#commits.idle();
    await this.#reconnect.stop();
    this.#claimed = false;
    await Promise.all([this.#writer.end({ timeout: 2 }), this.#reader.end({ timeout: 2 })]);
    await this.backend.stop();
  }

  async #claim(prepare?: (sql: Sql) => Promise<void>): Promise<void> {
    await this.backend.start();
    await reserved(this.#writer, async (connection) => {
      this.#pooled = await checkPooler(connection, this.backend);
      await claimSession(connection);
      await prepare?.(connection);
      await this.#reserveSeqs(connection);
      this.#claimed = true;
    });
  }

  #checkClaimed(): void {
    if (!this.#claimed) throw this.#obstacle ?? unavailable("the connection was lost");
  }

  #lost(): void {
    if (!this.#claimed) return;
    this.#claimed = false;
    this.log.warn("the connection to the database was lost");
    this.emit("lose");
    this.#reconnect.wake();
  }

  async #reserveSeqs(sql: Sql): Promise<void> {
    const [row] = await sql`
      insert into rigmesh.counter values (true, ${1 + SEQ_BLOCK})
      on conflict (singleton) do update set next = counter.next + ${SEQ_BLOCK} returning next`;
    this.#seqEnd = Number(row?.next);
    this.#nextSeq = this.#seqEnd - SEQ_BLOCK;
  }

  async #transact(work: (tx: OpenTransaction) => Promise<void>, mayAssumeNew: boolean): Promise<void> {
    const startedAt = performance.now();
    const {
      effects,
      stagedBytes: writtenBytes,
      emitted,
    } = await this.exclusive(async (connection) => {
      if (this.#seqEnd - this.#nextSeq < SEQ_RESERVE) await this.#reserveSeqs(connection);
      const tx = new OpenTransaction(connection, this.#writerDb, () => this.#nextSeq++, this.clock.now(), mayAssumeNew);
      this.#current = tx;
      try {
        await work(tx);
        await tx.commit();
        return tx;
      } catch (error) {
        throw (await tx.rollback()) ?? error;
      } finally {
        this.#current = undefined;
      }
    });
    const commit = { durationMs: performance.now() - startedAt, writtenBytes, emitted };
    for (const effect of [...effects, () => this.emit("commit", commit)]) {
      try {
        effect();
      } catch (error) {
        // The commit stands: rethrowing would run its writes again.
        this.log.error({ err: error }, "an effect failed after its commit");
      }
    }
  }
}
