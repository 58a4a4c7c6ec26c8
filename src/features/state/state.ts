import { sql } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import type { PutStateRequest, ReadStateRequest, Written } from "../../api/gen/rigmesh/v1/state.js";
import { type Address, triple } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import { indexBy } from "../../base/collections.js";
import type { Database } from "../../platform/store/database.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Schedule, Timer } from "../../platform/timer/timer.js";
import { browse, type RecordPage } from "./browse.js";
import { checkPut, checkRead, conflict } from "./checks.js";
import { keyPrefix, listed } from "./ids.js";
import { archiveExpired, archiveTasks, expiredAmong, expireTaskAt } from "./lifetime.js";
import { appendAt, readHeads } from "./records.js";
import { type RecordRow, stateRecords } from "./tables.js";

type Put = PutStateRequest & { author: string };

/** Of these tasks, those that belong to a run, each with the keys that only the run may write. */
export type Reservations = (db: Database, taskIds: string[]) => Promise<Map<string, readonly string[]>>;

/** State as clients use it. A run stores its steps' outputs itself, in the commits that end them. */
export class State {
  #reservations: Reservations | undefined;
  readonly #put: (put: Put) => Promise<Written>;
  readonly #expiry: Schedule;

  constructor(
    private readonly store: Store,
    timer: Timer,
  ) {
    this.#put = store.operation((tx, puts: Put[]) => this.#putAll(tx, puts));
    this.#expiry = timer.schedule("state expiry", () => store.write(archiveExpired));
    this.#expiry.scan();
  }

  stop(): Promise<void> {
    return this.#expiry.stop();
  }

  /** Keeps clients from taking a version that a run counts on, and from expiring a run's outputs. */
  reserve(reservations: Reservations): void {
    this.#reservations = reservations;
  }

  put(request: PutStateRequest, caller: Address): Promise<Written> {
    checkPut(request);
    return this.#put({ ...request, author: triple(caller) });
  }

  async read(request: ReadStateRequest): Promise<RecordPage> {
    checkRead(request);
    // The timer may be behind, but a task is gone from the moment it expires.
    if ((await expiredAmong(this.store.db, [request.taskId], this.store.clock.now())).length > 0) {
      await this.store.write((tx) => archiveIfExpired(tx, [request.taskId]));
    }
    return browse(this.store.db, request);
  }

  async #putAll(tx: Transaction, puts: Put[]): Promise<Array<Written | RigError>> {
    const taskIds = [...new Set(puts.map(({ taskId }) => taskId))];
    await archiveIfExpired(tx, taskIds);
    const [heads, written, reserved] = await Promise.all([
      readHeads(tx.db, puts),
      earlierWrites(tx.db, puts),
      this.#reservations?.(tx.db, taskIds),
    ]);
    const expiries = new Map<string, number>();
    const outcomes = puts.map((put): Written | RigError => {
      const repeated = written.get(put.writeId);
      if (repeated) return receipt(repeated);
      const steps = reserved?.get(put.taskId);
      if (steps && (steps.includes(put.key) || put.ttlMs !== undefined)) return ownedByRun(put);
      const current = heads.get(keyPrefix(put))?.current ?? 0;
      if (put.ifVersion !== undefined && put.ifVersion !== current) return conflict(put, current);

      const row = appendAt(tx, heads, put);
      written.set(put.writeId, row);
      if (put.ttlMs !== undefined) expiries.set(put.taskId, tx.now + put.ttlMs);
      tx.emit("state.put", put.taskId, { key: put.key, version: row.version, author: put.author });
      return receipt(row);
    });
    for (const [taskId, time] of expiries) {
      await expireTaskAt(tx, taskId, time);
      tx.afterCommit(() => this.#expiry.dueAt(time));
    }
    return outcomes;
  }
}

type Stamp = Pick<RecordRow, "writeId" | "version" | "at" | "author">;

async function archiveIfExpired(tx: Transaction, taskIds: string[]): Promise<void> {
  await archiveTasks(tx, await expiredAmong(tx.db, taskIds, tx.now));
}

async function earlierWrites(db: Database, puts: Put[]): Promise<Map<string | null, Stamp>> {
  const { writeId, version, at, author } = stateRecords;
  const rows = await db
    .select({ writeId, version, at, author })
    .from(stateRecords)
    .where(sql`${writeId} is not null and ${writeId} = any(array(select ${listed(puts.map((put) => put.writeId))}))`);
  return indexBy(rows, (row) => row.writeId);
}

function receipt({ version, at, author }: Stamp): Written {
  return { version, timestamp: isoTime(at), author: author ?? "" };
}

function ownedByRun({ taskId }: Put): RigError {
  return new RigError(
    "invalid_argument",
    `${taskId} is a run, which alone writes its steps' keys and decides how long they are kept.`,
    "Write under a key that is not a step's name, with no ttl. `rig resume ID --step S --output JSON` answers for a step.",
  );
}
