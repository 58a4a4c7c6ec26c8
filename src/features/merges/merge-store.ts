import { and, asc, desc, eq, lt, sql } from "drizzle-orm";
import { isMergeOpen, mergeLine } from "../../api/client/merges.js";
import type { Merge } from "../../api/gen/rigmesh/v1/merges.js";
import { type Address, OPERATOR, splitTriple } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import { indexBy } from "../../base/collections.js";
import { Waiters } from "../../base/waiters.js";
import { archiveRows, type Retention } from "../../platform/store/archive.js";
import type { Database } from "../../platform/store/database.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { ItemStore } from "../queue/item-store.js";
import { REPORT } from "./records.js";
import { type MergeRow, merges } from "./tables.js";

const IS_OPEN = sql`finished_at is null`;
const HAS_ENDED = sql`finished_at is not null`;

export const mergeRetention: Retention = (tx, cutoff) =>
  archiveRows(tx, merges, and(HAS_ENDED, lt(merges.finishedAt, cutoff)), merges.finishedAt);

export async function loadMerge(db: Database, id: string): Promise<MergeRow | undefined> {
  return (await db.select().from(merges).where(eq(merges.id, id)))[0];
}

/** Every write to an entry goes through here, so its row, event, notices and reports commit together. */
export class MergeStore {
  /** As committed. */
  open = new Map<string, MergeRow>();
  /** By id: an entry has changed. */
  readonly changed = new Waiters();
  /** Called inside the transaction. */
  readonly onChange: Array<(tx: Transaction, row: MergeRow) => void> = [];
  readonly self: string;

  constructor(
    private readonly store: Store,
    private readonly itemStore: ItemStore,
  ) {
    this.self = itemStore.self;
  }

  load(): Promise<void> {
    return this.store.write(async (tx) => {
      const rows = await this.readOpen(tx.db);
      tx.afterCommit(() => {
        this.open = indexBy(rows, ({ id }) => id);
        this.changed.notifyAll();
      });
    });
  }

  readOpen(db: Database): Promise<MergeRow[]> {
    return db.select().from(merges).where(IS_OPEN).orderBy(asc(merges.seq));
  }

  openIn(rig: string): MergeRow[] {
    return [...this.open.values()].filter((row) => row.rig === rig);
  }

  latestEnded(rig: string | undefined, limit: number, db = this.store.db): Promise<MergeRow[]> {
    const wanted = and(HAS_ENDED, rig === undefined ? undefined : sql`${merges.rig} = ${rig}`);
    return db.select().from(merges).where(wanted).orderBy(desc(merges.finishedAt)).limit(limit);
  }

  /** Where an entry's author or submitter is now. A seat may have moved. */
  locate(written: string): Address {
    const { seat, host = this.self } = splitTriple(written);
    return { seat, host: this.itemStore.seats.layouts.hostOf(seat) ?? host };
  }

  /** Changes an entry, unless it has ended. Resolves to whether it was open. */
  async update(tx: Transaction, id: string, changes: Partial<Merge>, more?: Partial<MergeRow>): Promise<boolean> {
    const before = await loadMerge(tx.db, id);
    if (!before || !isMergeOpen(before.entry)) return false;
    await this.save(tx, before, { ...before, ...more, entry: { ...before.entry, ...changes } });
    return true;
  }

  async save(
    tx: Transaction,
    before: MergeRow | undefined,
    given: Omit<MergeRow, "rig" | "finishedAt">,
  ): Promise<void> {
    const isNews = before?.entry.state !== given.entry.state || before.entry.reason !== given.entry.reason;
    const entry = isNews ? { ...given.entry, updatedAt: isoTime(tx.now) } : given.entry;
    const row = { ...given, entry, rig: entry.rig, finishedAt: isMergeOpen(entry) ? null : tx.now };
    if (before) tx.delete(merges, row.id);
    tx.insert(merges, row);
    tx.afterCommit(() => {
      if (row.finishedAt === null) this.open.set(row.id, row);
      else this.open.delete(row.id);
      this.changed.notify(row.id);
    });
    for (const hook of this.onChange) hook(tx, row);
    if (isNews) await this.#announce(tx, row);
  }

  async #announce(tx: Transaction, { id, entry, fromHost }: MergeRow): Promise<void> {
    const { rig, into, state, author, submitter, item, commit, title, reason, landedCommit } = entry;
    const concerned = [author, submitter].map((each) => this.locate(each));
    if (entry.host === this.self) {
      tx.emit(`merge.${state}`, id, { rig, into, author, item, commit, title, reason, landed_commit: landedCommit });
      const hosts = new Set([fromHost, ...concerned.map(({ host }) => host)]);
      for (const host of hosts) this.itemStore.mesh.report(tx, host, REPORT, id, entry);
    } else tx.emit("merge.reported", id, { rig, state, host: entry.host });
    if (isMergeOpen(entry)) return;
    // The author of one that went back has the item.
    const told = concerned.filter(
      ({ seat, host }) =>
        host === this.self && seat !== OPERATOR && !(state === "returned" && seat === concerned[0]?.seat),
    );
    const notices = [...new Set(told.map(({ seat }) => seat))].map((to) => ({ to, body: mergeLine(entry) }));
    await this.itemStore.messages.notify(tx, notices);
  }
}
