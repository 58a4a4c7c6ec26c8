import { and, isNull } from "drizzle-orm";
import { parseSeat } from "../../api/names.js";
import { isOpen } from "../../api/vocabulary.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { loadItem } from "./item.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import { type ItemRow, items } from "./tables.js";
import { ownedBy, transferItems, transferWhere } from "./transfer.js";

/** Two hosts that disagree on where a seat is would otherwise pass its item to and fro. */
const MOST_MOVES_IN_A_ROW = 4;

/** A worker's claim stays where its lease is renewed. */
function mayLeave(item: ItemRow, self: string): boolean {
  return item.host === self && isOpen(item.state) && !item.fetching && item.holder === null;
}

/**
 * An item belongs on its owner's host, and a pool's item that nobody holds at the home. This sends on those that a
 * change has left elsewhere: one that a replica gave up, or that came for a seat which has moved.
 */
export async function passOnStrays(tx: Transaction, itemStore: ItemStore, changes: ItemChange[]): Promise<void> {
  const { self, mesh, seats } = itemStore;
  const ownerOf = (item: ItemRow): string => item.claimedBy ?? item.destination;
  const suspects = changes.filter(
    ({ before, after, lent }) =>
      !lent &&
      mayLeave(after, self) &&
      (seats.layouts.hostOf(ownerOf(after)) ?? self) !== self &&
      // One that its place has just refused waits for the next change.
      !(before && before.host !== self && after.history.at(-1)?.verb === "reconcile"),
  );
  for (const id of new Set(suspects.map(({ after }) => after.id))) {
    const item = await loadItem(tx.db, id);
    if (!item || !mayLeave(item, self)) continue;
    if (item.history.slice(-MOST_MOVES_IN_A_ROW).every(({ verb }) => verb === "move")) continue;
    const host = (await seats.layouts.read(tx, parseSeat(item.destination).rig))?.hostOf(ownerOf(item));
    if (host && mesh.registry.get(host)) await transferItems(tx, itemStore, [item], host);
  }
}

/** The same for all items, after a layout has changed. */
export async function sweepStrays(tx: Transaction, itemStore: ItemStore): Promise<void> {
  const { mesh, seats, counts } = itemStore;
  const hasAny = (queue: string | undefined): boolean => queue !== undefined && counts.open(queue) > 0;
  for (const { name: rig } of seats.layouts.all()) {
    const layout = await seats.layouts.read(tx, rig);
    const owners = new Map(layout?.seats.map(({ name, pool }) => [name, pool]));
    for (const pool of [...owners.values()]) if (pool) owners.set(pool, undefined);
    for (const [name, pool] of owners) {
      const host = layout?.hostOf(name);
      if (host && mesh.registry.get(host) && (hasAny(name) || hasAny(pool)))
        await transferWhere(tx, itemStore, and(ownedBy(name, pool), isNull(items.holder)), host);
    }
  }
}
