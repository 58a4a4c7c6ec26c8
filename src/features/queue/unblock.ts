// Lets go the items that are blocked on another item, once that has closed.
import { and, asc, sql } from "drizzle-orm";
import { isOpen } from "../../api/vocabulary.js";
import { anyOf, type Database, prepared } from "../../platform/store/database.js";
import { takePage } from "../../platform/store/paging.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { namesAnItem } from "./awaited.js";
import { isWaiting, loadItems, MOVED } from "./item.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import { AWAITED_ENDED } from "./records.js";
import { type ItemRow, items } from "./tables.js";
import type { Change } from "./transitions.js";

/** And no more than a page of bytes. */
const MOST_AT_ONCE = 100;

const blockedBy = prepared((db) =>
  db
    .select({ id: items.id, host: items.host, follower: items.follower, awaited: items.blockedOn, size: items.size })
    .from(items)
    .where(and(sql`state = 'blocked'`, anyOf(items.blockedOn, "blockers")))
    .orderBy(asc(items.seq)),
);

const statesOf = prepared((db) =>
  db
    .select({ id: items.id, state: items.state, closureReason: items.closureReason })
    .from(items)
    .where(anyOf(items.id, "ids")),
);

/** `closed` has the states of closed items, by id. */
export function unblockOf({ blockedOn }: ItemRow, closed: Map<string, string>): Change | undefined {
  const state = closed.get(blockedOn ?? "");
  return state === undefined ? undefined : { verb: "unblock", note: `${blockedOn} is ${state}.` };
}

/** Unblocks the first of the items that these changes set free, and resolves to the ids of the rest. */
export async function unblockDependents(
  tx: Transaction,
  itemStore: ItemStore,
  changes: ItemChange[],
): Promise<string[]> {
  const { self, mesh } = itemStore;
  const closed = new Map<string, string>();
  for (const { after } of changes) if (!isOpen(after.state)) closed.set(after.id, after.state);
  if (closed.size === 0) return [];
  const dependents = await blockedBy(tx.db).execute({ blockers: [...closed.keys()].map((id) => JSON.stringify(id)) });
  // One that has left for another host may be unable to see its blocker from there.
  for (const { id, host, follower, awaited } of dependents)
    if (host !== self && follower !== null && awaited) mesh.report(tx, host, AWAITED_ENDED, id, { id, awaited });

  const here = dependents.filter(({ host }) => host === self);
  const first = takePage(here.slice(0, MOST_AT_ONCE), ({ size }) => size).map(({ id }) => id);
  const rows = await loadItems(tx.db, first);
  await itemStore.record(
    tx,
    first.flatMap((id) => {
      const item = rows.get(id);
      const change = item && unblockOf(item, closed);
      return change ? itemStore.automatic(tx, item, change) : [];
    }),
  );
  return here.slice(first.length).map(({ id }) => id);
}

/** The states, by id, of the closed items that any of `rows` is blocked on. */
export async function closedBlockers(db: Database, rows: ItemRow[]): Promise<Map<string, string>> {
  const ids = rows.flatMap((row) =>
    row.blockedOn !== null && !isWaiting(row) && namesAnItem(row.blockedOn) ? row.blockedOn : [],
  );
  const blockers = ids.length === 0 ? [] : await statesOf(db).execute({ ids });
  const closed = blockers.filter(({ state, closureReason }) => !isOpen(state) && closureReason !== MOVED);
  return new Map(closed.map(({ id, state }) => [id, state]));
}
