import { and, eq, inArray, sql } from "drizzle-orm";
import type { AwaitedEnded } from "../../api/gen/rigmesh/v1/queue.js";
import { checkId } from "../../api/names.js";
import { indexBy } from "../../base/collections.js";
import { anyOf, type Database, prepared } from "../../platform/store/database.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { preview } from "../messages/notices.js";
import { failureOf, isOver } from "./awaited.js";
import { FoundItems, forEachItem } from "./find.js";
import { followerOf, ITS_TURN, isGone } from "./item.js";
import type { ItemStore } from "./item-store.js";
import { AWAITED_ENDED } from "./records.js";
import { type ItemRow, items, itemWaits, type WaitRow } from "./tables.js";

const byItems = prepared((db) => db.select().from(itemWaits).where(anyOf(itemWaits.item, "ids")));
const byAwaited = prepared((db) =>
  db
    .select()
    .from(itemWaits)
    .where(and(anyOf(itemWaits.awaited, "ids"), sql`failure is null`)),
);

export function waitsOf(db: Database, ids: string[]): Promise<WaitRow[]> {
  return byItems(db).execute({ ids });
}

/** Whether an item that this host knows is blocked on this one, or is to come after it. */
export async function isAwaited(db: Database, id: string): Promise<boolean> {
  const blocked = await db.$count(items, and(sql`state = 'blocked'`, eq(items.blockedOn, id)));
  return blocked > 0 || (await byAwaited(db).execute({ ids: [id] })).length > 0;
}

/** An id from a peer means an item here only if that peer sent the item. */
export function isMeant(self: string, sourceHost: string, awaited: ItemRow): boolean {
  return sourceHost === self || (awaited.sourceHost === sourceHost && !isGone(awaited));
}

/** Tells again what these copies no longer wait for: their host may have been restored to before it first heard. */
export async function repeatEnded(tx: Transaction, { mesh }: ItemStore, ids: string[]): Promise<void> {
  const { id, host, turn, blockedOn } = items;
  const copies = await tx.db
    .select({ id, host, turn })
    .from(items)
    .where(and(inArray(id, ids), eq(blockedOn, ITS_TURN)));
  const open = new Set(
    (
      await waitsOf(
        tx.db,
        copies.map((copy) => copy.id),
      )
    ).map((wait) => wait.id),
  );
  for (const copy of copies) {
    const ended = copy.turn?.after.filter((awaited) => !open.has(`${copy.id}/${awaited}`)) ?? [];
    await forEachItem(tx.db, ended, (item, awaited) => {
      if (item && isOver(item))
        mesh.report(tx, copy.host, AWAITED_ENDED, copy.id, {
          id: copy.id,
          awaited,
          failure: failureOf(item) ?? undefined,
        });
    });
  }
}

/**
 * What the items made with `--after` still wait for. The source's host knows all of those, and tells the item's host
 * as each ends. That host also watches the ones that live on it, so a chain goes on while the source's host is away.
 */
export class Waits {
  /** At least every id that is waited for, so that closing any other item reads nothing. */
  #awaited: Set<string> | undefined;

  constructor(private readonly itemStore: ItemStore) {}

  /** Only the first call reads. */
  async awaited(tx: Transaction): Promise<Set<string>> {
    this.#awaited ??= new Set(
      (await tx.db.selectDistinct({ id: itemWaits.awaited }).from(itemWaits)).map(({ id }) => id),
    );
    return this.#awaited;
  }

  async add(tx: Transaction, created: ItemRow[]): Promise<void> {
    const waits = created.flatMap((row) =>
      (row.turn?.after ?? []).map((awaited) => ({
        id: `${row.id}/${awaited}`,
        item: row.id,
        host: row.host,
        sourceHost: followerOf(row),
        awaited,
        failure: null,
      })),
    );
    const [ids, found] = [
      await this.awaited(tx),
      await FoundItems.load(tx.db, [...new Set(waits.map(({ awaited }) => awaited))]),
    ];
    for (const wait of waits) tx.insert(itemWaits, wait);
    for (const wait of waits) {
      const awaited = found.get(wait.awaited);
      if (!awaited || !isMeant(this.itemStore.self, wait.sourceHost, awaited)) continue;
      if (isOver(awaited)) this.#end(tx, wait, failureOf(awaited));
      else {
        ids.add(wait.awaited);
        // Again, as an earlier write of this commit may take it out.
        tx.afterCommit(() => ids.add(wait.awaited));
      }
    }
  }

  /** The item has changed hosts. */
  async move(tx: Transaction, { id, host }: ItemRow): Promise<void> {
    for (const wait of await waitsOf(tx.db, [id])) tx.update(itemWaits, wait.id, { host });
  }

  async remove(tx: Transaction, ids: string[]): Promise<void> {
    for (const { id } of await waitsOf(tx.db, ids)) tx.delete(itemWaits, id);
  }

  /** These items are over. It resolves to the items of this host that were waiting for them. */
  async ended(tx: Transaction, over: ItemRow[]): Promise<string[]> {
    const byId = indexBy(over, ({ id }) => id);
    tx.afterCommit(() => {
      for (const id of byId.keys()) this.#awaited?.delete(id);
    });
    return (await byAwaited(tx.db).execute({ ids: [...byId.keys()] })).flatMap((wait) => {
      const awaited = byId.get(wait.awaited);
      return awaited && isMeant(this.itemStore.self, wait.sourceHost, awaited)
        ? this.#end(tx, wait, failureOf(awaited))
        : [];
    });
  }

  /** The same on a peer's word, which counts only for the items that it sent. A repeat finds no wait. */
  async reported(tx: Transaction, peerId: string, reports: AwaitedEnded[]): Promise<string[]> {
    const byWait = indexBy(reports, ({ id, awaited }) => `${checkId(id)}/${checkId(awaited)}`);
    const waits = await tx.db
      .select()
      .from(itemWaits)
      .where(inArray(itemWaits.id, [...byWait.keys()]));
    return waits.flatMap((wait) => {
      const failure = byWait.get(wait.id)?.failure;
      return wait.sourceHost === peerId ? this.#end(tx, wait, failure === undefined ? null : preview(failure)) : [];
    });
  }

  /** Ends a wait in a failure, because nothing more will be heard of what it is for. */
  giveUp(tx: Transaction, wait: WaitRow, why: string): void {
    this.#end(tx, wait, why);
  }

  #end(tx: Transaction, { id, item, host, awaited }: WaitRow, failure: string | null): string[] {
    const { self, mesh } = this.itemStore;
    if (host === self && failure !== null) tx.update(itemWaits, id, { failure });
    else tx.delete(itemWaits, id);
    if (host === self) return [item];
    mesh.report(tx, host, AWAITED_ENDED, item, { id: item, awaited, failure: failure ?? undefined });
    return [];
  }
}
