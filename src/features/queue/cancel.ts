import { type Caller, nodeCaller } from "../../api/caller.js";
import type { ItemCancel } from "../../api/gen/rigmesh/v1/queue.js";
import { OPERATOR } from "../../api/names.js";
import { isOpen } from "../../api/vocabulary.js";
import { findArchived } from "../../platform/store/archive.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { awaitsSuccessor, itemNotFound, loadItem } from "./item.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import { ITEM_CANCEL } from "./records.js";
import { type ItemRow, items } from "./tables.js";
import { transition } from "./transitions.js";

/** If a successor never reaches its host, the work returns to the owner who handed it off. */
export async function returnToPredecessor(
  tx: Transaction,
  itemStore: ItemStore,
  successor: ItemRow,
  note: string,
): Promise<ItemChange[]> {
  const id = successor.chain.at(-1);
  if (id === undefined) return [];
  const kept = await loadItem(tx.db, id);
  const predecessor = kept ?? (await findArchived(tx.db, items, id));
  if (!predecessor?.handedOffTo) return [];
  if (!kept) tx.insert(items, predecessor);
  return [itemStore.automatic(tx, predecessor, { verb: "return", note })];
}

/**
 * Cancels an item that lives on another host, whether or not the link is up. One that never left is canceled here and
 * now; any other stays as it is until its host reports.
 */
export async function cancelRemoteItem(
  tx: Transaction,
  itemStore: ItemStore,
  id: string,
  caller: Caller,
  note?: string,
  successorsToo = false,
): Promise<ItemRow> {
  const before = await loadItem(tx.db, id);
  if (!before) throw itemNotFound(id);
  const after = transition(before, { verb: "update", state: "canceled", note }, itemStore.actor(caller), tx.now);
  if (await itemStore.mesh.withdraw(tx, before.host, before.recordSeq)) {
    await itemStore.record(tx, [
      { before, after },
      ...(await returnToPredecessor(tx, itemStore, before, "The handoff was canceled.")),
    ]);
    return after;
  }
  sendCancel(tx, itemStore, before, caller, { note, successorsToo });
  return before;
}

function sendCancel(
  tx: Transaction,
  itemStore: ItemStore,
  { id, host }: ItemRow,
  caller: Caller,
  how: Pick<ItemCancel, "note" | "successorsToo">,
): void {
  // The node's own cancellations go under the operator's name, which the other host lets cancel.
  const actor = { seat: caller.operator ? OPERATOR : caller.seat, host: itemStore.self };
  itemStore.mesh.report(tx, host, ITEM_CANCEL, id, { id, actor, ...how });
}

/** Cancels a task's item wherever it lives or, if it was handed off, the successor that has the work by now. */
export async function cancelWork(
  tx: Transaction,
  itemStore: ItemStore,
  id: string,
  note: string | undefined,
): Promise<void> {
  let item = await loadItem(tx.db, id);
  if (item?.successor && awaitsSuccessor(item)) {
    await cancelWork(tx, itemStore, item.successor, note);
    // A successor that never left this host has given the work back.
    item = await loadItem(tx.db, id);
  }
  if (!item) return;
  const node = nodeCaller(itemStore.self);
  if (itemStore.decides(item)) {
    if (isOpen(item.state))
      await itemStore.record(tx, [itemStore.automatic(tx, item, { verb: "update", state: "canceled", note })]);
  } else if (isOpen(item.state)) await cancelRemoteItem(tx, itemStore, id, node, note, true);
  else if (awaitsSuccessor(item)) sendCancel(tx, itemStore, item, node, { note, successorsToo: true });
}
