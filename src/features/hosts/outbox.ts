import { and, asc, count, eq, gt, inArray, sql } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import { LIMITS } from "../../api/limits.js";
import { encode } from "../../api/rpc.js";
import { anyOf, type Database, prepared } from "../../platform/store/database.js";
import { firstPage, MOST_ROWS_A_PAGE, type Page, pageOf } from "../../platform/store/paging.js";
import { counter } from "../../platform/store/tables.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Outcome, RecordHandlers, RecordKind } from "./records.js";
import { identity, outbox, peers } from "./tables.js";

export type OutboxRow = typeof outbox.$inferSelect;

const nextBatch = prepared((db) => {
  const where = and(eq(outbox.peer, sql.placeholder("peer")), gt(outbox.seq, sql.placeholder("after")));
  return db
    .select()
    .from(outbox)
    .where(firstPage(outbox, where, sql.raw(String(MOST_ROWS_A_PAGE))))
    .orderBy(asc(outbox.seq));
});

const deleteRows = prepared((db) => db.delete(outbox).where(anyOf(outbox.seq, "seqs")).returning({ seq: outbox.seq }));

/** Records wait here, in the commit that made them, until their peer has committed them too. */
export class Outbox {
  #backlogs = new Map<string, number>();

  constructor(
    private readonly handlers: RecordHandlers,
    private readonly added: (peerId: string) => void,
  ) {}

  async recount(tx: Transaction): Promise<void> {
    const rows = await tx.db.select({ peer: outbox.peer, records: count() }).from(outbox).groupBy(outbox.peer);
    tx.afterCommit(() => {
      this.#backlogs = new Map(rows.map(({ peer, records }) => [peer, records]));
    });
  }

  backlog(peerId: string): number {
    return this.#backlogs.get(peerId) ?? 0;
  }

  checkRoom(peerId: string): void {
    if (this.backlog(peerId) < LIMITS.recordsPerPeer) return;
    throw new RigError(
      "limit_exceeded",
      `${LIMITS.recordsPerPeer.toLocaleString("en-US")} records are waiting for ${peerId}, which is the limit.`,
      `Bring that host back (\`rig host doctor ${peerId}\`), or give up on it with \`rig host rm ${peerId} --force\`.`,
      { limit: LIMITS.recordsPerPeer },
    );
  }

  /** Returns the record's `seq`. */
  add<T>(tx: Transaction, peer: string, kind: RecordKind<T>, subject: string, record: T): number {
    const seq = tx.seq();
    const body = encode(kind.codec, record);
    tx.insert(outbox, { seq, peer, kind: kind.name, subject, createdAt: tx.now, size: body.length, body });
    tx.afterCommit(() => {
      this.#count(peer, 1);
      this.added(peer);
    });
    return seq;
  }

  next(db: Database, peer: string, after: number): Promise<OutboxRow[]> {
    return nextBatch(db).execute({ peer, after });
  }

  /** Deletes records, and returns those that were still there. */
  async remove(tx: Transaction, peerId: string, seqs: number[]): Promise<Set<number>> {
    const removed = await deleteRows(tx.db).execute({ seqs });
    tx.afterCommit(() => this.#count(peerId, -removed.length));
    return new Set(removed.map((row) => row.seq));
  }

  /** Each record is settled once, so one that was withdrawn meanwhile is skipped. */
  async settle(tx: Transaction, peerId: string, settled: Array<{ row: OutboxRow; outcome: Outcome }>): Promise<void> {
    const removed = await this.remove(
      tx,
      peerId,
      settled.map(({ row }) => row.seq),
    );
    const settlements = settled.flatMap(({ row: { seq, kind, subject }, outcome }) =>
      removed.has(seq) ? [{ kind, subject, outcome }] : [],
    );
    await this.handlers.settle(tx, peerId, settlements);
  }

  async holds(db: Database, seq: number): Promise<boolean> {
    return (await db.$count(outbox, eq(outbox.seq, seq))) > 0;
  }

  /** Those of `seqs` that are still waiting. */
  async waiting(db: Database, seqs: number[]): Promise<Set<number>> {
    const rows = await db.select({ seq: outbox.seq }).from(outbox).where(inArray(outbox.seq, seqs));
    return new Set(rows.map(({ seq }) => seq));
  }

  waitingWork(db: Database, peerId: string): Promise<number> {
    return db.$count(outbox, and(eq(outbox.peer, peerId), inArray(outbox.kind, this.handlers.workKinds)));
  }

  /** The records of some kinds, for all peers, oldest first. */
  async page(db: Database, kinds: Array<{ name: string }>, after: number, limit: number): Promise<Page<OutboxRow>> {
    const where = and(
      gt(outbox.seq, after),
      inArray(
        outbox.kind,
        kinds.map(({ name }) => name),
      ),
    );
    return pageOf(
      await db
        .select()
        .from(outbox)
        .where(firstPage(outbox, where, limit))
        .orderBy(asc(outbox.seq)),
      limit,
    );
  }

  #count(peerId: string, change: number): void {
    this.#backlogs.set(peerId, this.backlog(peerId) + change);
  }
}

/** For a restore, while no link is running. */
export async function dropRecords(db: Database, kind: { name: string }): Promise<void> {
  await db.delete(outbox).where(eq(outbox.kind, kind.name));
}

/** For a restore, once the backup's rows are loaded. */
export async function resetLinksAfterRestore(db: Database): Promise<void> {
  // Any record in the backup may have been sent after it was taken.
  await db.update(peers).set({ writtenThrough: null });
  // Without earlier boot ids, the restored host is no descendant of a node that its peers refuse.
  await db.update(identity).set({ bootIds: null, restoredAtSeq: sql`(select ${counter.next} from ${counter})` });
}
