import type { InferInsertModel } from "drizzle-orm";
import type { PgTable } from "drizzle-orm/pg-core";
import type postgres from "postgres";
import { MIB } from "../../api/limits.js";
import type { Database } from "./database.js";
import { Staging } from "./staging.js";
import type { Key, Statement } from "./statements.js";
import { events } from "./tables.js";

/** A commit takes no further write once it holds this much. On its way to the disk each byte is copied several times. */
export const COMMIT_BYTES = 2 * MIB;

/**
 * One commit, shared by all the writes that arrived together. Transactions run one at a time and the node is the
 * only writer, so what a write reads cannot change under it and no row needs a lock.
 *
 * If a neighbour fails, the write is run again in another transaction: change memory only in `afterCommit`.
 */
export interface Transaction {
  /** Queries here see everything staged so far. Never use `Store.db` inside a write. */
  readonly db: Database;
  readonly now: number;
  /**
   * A write may then insert a key that is nearly certain to be new without first looking for it, which saves a round
   * trip. If the key is taken, the commit is run again with this false.
   */
  readonly mayAssumeNew: boolean;
  /** A number above all earlier ones on this host, so it orders rows by commit. */
  seq(): number;
  /** `insert`, `update` and `delete` only stage a row, and all rows of a table go in one statement. */
  insert<T extends PgTable>(table: T, row: InferInsertModel<T>): void;
  update<T extends PgTable>(table: T, primaryKey: Key, changes: Partial<InferInsertModel<T>>): void;
  delete(table: PgTable, primaryKey: Key): void;
  /** Appends to the event stream. `kind` is `noun.what`, and `subject` is that noun's name or id. */
  emit(kind: string, subject: string, data?: Record<string, unknown>): void;
  /** For a write of many rows: has the database start on those that are staged, while it stages the rest. */
  sendStaged(): Promise<void>;
  /** `stage` runs once all the writes of this commit have, and may stage more. */
  beforeCommit(stage: () => void): void;
  afterCommit(effect: () => void): void;
  /** Leaves the writes that follow to the next commit, since they go by what this one puts in memory. */
  deferLaterWrites(): void;
}

/** What a reader needs to tell whether an event is for it. */
export interface EventLabel {
  kind: string;
  subject: string;
}

export class OpenTransaction implements Transaction {
  readonly effects: Array<() => void> = [];
  readonly emitted: EventLabel[] = [];
  readonly #staging = new Staging();
  readonly #lastSteps: Array<() => void> = [];
  readonly #sent: Promise<unknown>[] = [];
  #begun = false;
  #defersLaterWrites = false;

  constructor(
    private readonly connection: postgres.ReservedSql,
    readonly db: Database,
    readonly seq: () => number,
    readonly now: number,
    readonly mayAssumeNew: boolean,
  ) {}

  /** Roughly how much is written, which bounds a commit and paces maintenance. */
  get stagedBytes(): number {
    return this.#staging.bytes;
  }

  get takesMoreWrites(): boolean {
    return !this.#defersLaterWrites && this.stagedBytes < COMMIT_BYTES;
  }

  deferLaterWrites(): void {
    this.#defersLaterWrites = true;
  }

  insert<T extends PgTable>(table: T, row: InferInsertModel<T>): void {
    this.#staging.insert(table, row);
  }

  update<T extends PgTable>(table: T, primaryKey: Key, changes: Partial<InferInsertModel<T>>): void {
    this.#staging.update(table, primaryKey, changes);
  }

  delete(table: PgTable, primaryKey: Key): void {
    this.#staging.delete(table, primaryKey);
  }

  emit(kind: string, subject: string, data: Record<string, unknown> = {}): void {
    this.#staging.insert(events, { seq: this.seq(), at: this.now, kind, subject, data });
    this.emitted.push({ kind, subject });
  }

  async sendStaged(): Promise<void> {
    this.#sendAhead(false);
    // The driver starts a query on a later tick.
    await new Promise(process.nextTick);
  }

  beforeCommit(stage: () => void): void {
    this.#lastSteps.push(stage);
  }

  afterCommit(effect: () => void): void {
    this.effects.push(effect);
  }

  /** Sends what is staged ahead of the query `text`. Reads before the first write need no BEGIN, as nobody else writes. */
  connectionFor(text: string): postgres.ReservedSql {
    this.#sendAhead(!text.startsWith("select"));
    return this.connection;
  }

  async commit(): Promise<void> {
    for (const stage of this.#lastSteps) stage();
    // Without a BEGIN, a batch is a transaction of its own: most commits take one round trip.
    const statements = this.#staging.take();
    if (this.#begun) statements.push({ text: "commit", parameters: [] });
    this.#send(statements);
    await Promise.all(this.#sent);
  }

  /** Resolves to the first failure of a staged statement, which is the cause of any that followed. */
  async rollback(): Promise<unknown> {
    const failed = (await Promise.allSettled(this.#sent)).find((result) => result.status === "rejected");
    if (this.#begun) await this.connection.unsafe("rollback");
    return failed?.reason;
  }

  #sendAhead(beforeWrite: boolean): void {
    const statements = this.#staging.take();
    if (!this.#begun && (statements.length > 0 || beforeWrite)) {
      this.#begun = true;
      statements.unshift({ text: "begin", parameters: [] });
    }
    this.#send(statements);
  }

  #send(statements: Statement[]): void {
    if (statements.length === 0) return;
    const queries = statements.map(({ text, parameters }) =>
      this.connection.unsafe(text, parameters, { prepare: true, simple: false }),
    );
    const sent = this.connection.batch(queries).then((results) => {
      if (results.at(-1)?.command === "ROLLBACK") throw new Error("a write ignored a failed query");
    });
    // Awaited by commit or rollback.
    sent.catch(() => {});
    this.#sent.push(sent);
  }
}
