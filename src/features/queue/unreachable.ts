import { and, asc, eq, gt, ne, type SQL, sql } from "drizzle-orm";
import { OPERATOR } from "../../api/names.js";
import { isOpen } from "../../api/vocabulary.js";
import { firstPage, MOST_ROWS_A_PAGE, pageOf } from "../../platform/store/paging.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Notice } from "../messages/notices.js";
import { FoundItems } from "./find.js";
import { ITS_TURN, successorOf, turnIsAhead } from "./item.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import { HAS_MOVED, IS_SHARED, type ItemRow, items } from "./tables.js";
import type { Change } from "./transitions.js";

/** Selects the unsettled items from one host to another, which have stayed there. */
export function sentBetween(sourceHost: string, host: string): SQL | undefined {
  return and(IS_SHARED, sql`follower is null`, eq(items.host, host), eq(items.sourceHost, sourceHost));
}

/** Selects the unsettled items that have changed hosts, and that live on `host`, or are followed by it. */
export function moved(role: "host" | "follower", host: string): SQL | undefined {
  const notThere = role === "follower" ? ne(items.host, host) : undefined;
  return and(HAS_MOVED, eq(items[role], host), notThere);
}

export function pageWhere(where: SQL | undefined, afterSeq: number): SQL {
  return firstPage(items, and(where, gt(items.seq, afterSeq)), MOST_ROWS_A_PAGE);
}

/**
 * Closes a copy whose host does not have the item. If it is a successor, the work returns to the owner who handed it
 * off. If its cancel was asked for, it is simply canceled.
 */
export async function giveUpOn(
  tx: Transaction,
  itemStore: ItemStore,
  copy: ItemRow,
  change: Change,
): Promise<ItemChange[]> {
  if (copy.cancelRequestedAt !== null) return [canceled(tx, itemStore, copy, change.note)];
  const returned = isOpen(copy.state) ? await returnToPredecessor(tx, itemStore, copy, change.note) : [];
  return [itemStore.automatic(tx, copy, change), ...returned];
}

export async function returnToPredecessor(
  tx: Transaction,
  itemStore: ItemStore,
  successor: ItemRow,
  note: string | undefined,
): Promise<ItemChange[]> {
  const id = successor.chain.at(-1);
  if (id === undefined) return [];
  const found = await FoundItems.load(tx.db, [id]);
  const predecessor = found.get(id);
  if (!predecessor || successorOf(predecessor) !== successor.id) return [];
  found.willChange(tx, predecessor);
  const waiting: Partial<Change> = turnIsAhead(predecessor) ? { state: "blocked", blockedOn: ITS_TURN } : {};
  return [itemStore.automatic(tx, predecessor, { ...waiting, verb: "return", note })];
}

/** A removed host will not report again, so the operator must decide about what is open there. */
export async function blockItemsOfRemovedHost(
  tx: Transaction,
  itemStore: ItemStore,
  peerId: string,
  where: SQL | undefined,
  afterSeq: number,
): Promise<number | undefined> {
  const page = await tx.db.select().from(items).where(pageWhere(where, afterSeq)).orderBy(asc(items.seq));
  const note = `${peerId} was removed, so nothing more will be heard of this item. It may or may not get done there.`;
  const changes: ItemChange[] = [];
  const notices: Notice[] = [];
  for (const copy of page.filter((copy) => !successorOf(copy))) {
    if (copy.cancelRequestedAt !== null) {
      changes.push(canceled(tx, itemStore, copy, `${peerId} was removed before it confirmed the cancel.`));
      continue;
    }
    const verb = isOpen(copy.state) ? "block" : "reconcile";
    changes.push(itemStore.automatic(tx, copy, { verb, state: "blocked", blockedOn: OPERATOR, note }));
    const body = `Queue item ${copy.id} is unconfirmed: ${note}`;
    if (copy.sourceHost === itemStore.self)
      notices.push({ to: copy.sourceSeat, body, merge: { topic: "unconfirmed", subject: copy.id } });
  }
  await itemStore.record(tx, changes);
  await itemStore.messages.notify(tx, notices);
  return pageOf(page, MOST_ROWS_A_PAGE).next;
}

function canceled(tx: Transaction, itemStore: ItemStore, copy: ItemRow, note: string | undefined): ItemChange {
  return itemStore.automatic(tx, copy, { verb: "reconcile", state: "canceled", note });
}
