import { type Caller, nodeCaller } from "../../api/caller.js";
import { attempt, type RigError } from "../../api/errors.js";
import type { ItemCancel } from "../../api/gen/rigmesh/v1/queue.js";
import { checkHostId, checkId, OPERATOR } from "../../api/names.js";
import { checkSender } from "../../api/sender.js";
import { isOpen } from "../../api/vocabulary.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Arrival, Settlement } from "../hosts/records.js";
import type { Notice } from "../messages/notices.js";
import { checkNote } from "./change.js";
import { FoundItems, findItem, loadBatch } from "./find.js";
import { followerOf, isGone, isUnsettled, itemNotFound, loadItem, loadItems, successorOf } from "./item.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import { ITEM_CANCEL } from "./records.js";
import { type ItemRow, items } from "./tables.js";
import { mayCancel, transition } from "./transitions.js";
import { giveUpOn, returnToPredecessor } from "./unreachable.js";

export interface CancelOptions {
  note?: string | undefined;
  /** If the item is a successor that never left this host, its work goes back to the owner who handed it off. */
  undoHandoff?: boolean;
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
  { note, undoHandoff }: CancelOptions,
): Promise<ItemRow> {
  const before = await loadItem(tx.db, id);
  if (!before) throw itemNotFound(id);
  const after = transition(before, { verb: "update", state: "canceled", note }, itemStore.actor(caller), tx.now);
  // One that has changed hosts has a copy or an owner elsewhere, which must hear of it.
  if (before.follower !== null || !(await itemStore.mesh.withdraw(tx, before.host, before.recordSeq))) {
    sendCancel(tx, itemStore, before, caller, note);
    return before;
  }
  const returned = undoHandoff ? await returnToPredecessor(tx, itemStore, before, "The handoff was canceled.") : [];
  await itemStore.record(tx, [{ before, after }, ...returned]);
  return after;
}

export function sendCancel(tx: Transaction, itemStore: ItemStore, copy: ItemRow, caller: Caller, note?: string): void {
  const { id, host } = copy;
  if (isUnsettled(copy)) tx.update(items, id, { cancelRequestedAt: tx.now });
  // The node's own cancellations go under the operator's name, which the other host lets cancel.
  const actor = caller.operator ? { seat: OPERATOR, host: itemStore.self } : { seat: caller.seat, host: caller.host };
  itemStore.mesh.report(tx, host, ITEM_CANCEL, id, { id, actor, note, successorsToo: true });
}

/** Cancels an item wherever it lives or, if it was handed off, the successor that has the work by now. */
export async function cancelWork(
  tx: Transaction,
  itemStore: ItemStore,
  id: string,
  note: string | undefined,
): Promise<void> {
  let item = await findItem(tx.db, id);
  for (let next = item && successorOf(item); next; next = item && successorOf(item)) item = await findItem(tx.db, next);
  if (!item) return;
  const node = nodeCaller(itemStore.self);
  if (itemStore.decides(item)) {
    if (isOpen(item.state))
      await itemStore.record(tx, [itemStore.automatic(tx, item, { verb: "update", state: "canceled", note })]);
  } else if (isOpen(item.state)) await cancelRemoteItem(tx, itemStore, item.id, node, { note });
  else if (item.handedOffTo !== null) sendCancel(tx, itemStore, item, node, note);
}

/** The item may have been handed off while its cancel was on the way. The cancel then follows the work. */
export async function receiveCancels(
  tx: Transaction,
  itemStore: ItemStore,
  peerId: string,
  arrivals: Arrival<ItemCancel>[],
): Promise<Array<RigError | undefined>> {
  const ids = arrivals.map(({ record }) => checkId(record.id));
  const found = await FoundItems.load(tx.db, ids, loadBatch);
  const changes: ItemChange[] = [];
  const handedOff: ItemCancel[] = [];
  const cancel = (record: ItemCancel): undefined => {
    const { id, actor, note } = record;
    checkNote(note);
    const before = found.get(id);
    // The peer learns where it has gone, and cancels it there.
    if (before?.follower && (before.host === peerId || isGone(before))) return;
    if (!before || ![before.sourceHost, followerOf(before)].includes(peerId)) throw itemNotFound(id);
    // A host that has passed the item on has judged the cancel already, and speaks for its sender.
    const relayed = peerId === before.follower && peerId !== before.sourceHost;
    const origin = relayed ? checkHostId(actor?.host ?? "") : peerId;
    const caller = { ...checkSender(actor, origin), inSeat: false, operator: false };
    const allowed = relayed || mayCancel(before, caller);
    if (before.host !== itemStore.self && allowed) return void sendCancel(tx, itemStore, before, caller, note);
    if (isOpen(before.state) || !allowed) {
      const actor = { ...caller, operator: relayed };
      const after = transition(before, { verb: "update", state: "canceled", note }, actor, tx.now);
      found.willChange(tx, after);
      changes.push({ before, after });
    } else {
      if (successorOf(before)) handedOff.push(record);
      // The copy was still open when the cancel was sent.
      itemStore.sendSnapshot(tx, before);
    }
  };
  const answers = arrivals.map(({ record }) => attempt(() => cancel(record)));
  await itemStore.record(tx, changes);
  for (const { id, note } of handedOff) await cancelWork(tx, itemStore, id, note);
  return answers;
}

export async function settleCancels(
  tx: Transaction,
  itemStore: ItemStore,
  peerId: string,
  settlements: Settlement[],
): Promise<void> {
  const refusals = new Map(
    settlements.flatMap(({ subject, outcome }) => (outcome.kind === "refused" ? [[subject, outcome.error]] : [])),
  );
  const changes: ItemChange[] = [];
  const notices: Notice[] = [];
  for (const copy of (await loadItems(tx.db, [...refusals.keys()])).values()) {
    const error = refusals.get(copy.id);
    if (!error || !isUnsettled(copy) || successorOf(copy) || copy.host !== peerId) continue;
    if (error.code === "qitem_not_found") {
      changes.push(...(await giveUpOn(tx, itemStore, copy, { verb: "lose", note: `${peerId} does not have it.` })));
    } else {
      const body = `Queue item ${copy.id} could not be canceled on ${peerId}: ${error.message} ${error.hint}`;
      notices.push({ to: copy.sourceSeat, orOperator: true, body });
    }
  }
  await itemStore.record(tx, changes);
  await itemStore.messages.notify(tx, notices);
}
