import { and, eq, inArray } from "drizzle-orm";
import { type Caller, nodeCaller } from "../../api/caller.js";
import { attempt, oneOf, RigError } from "../../api/errors.js";
import { Item, type ItemOffer, type ItemProgress, type ItemRecall } from "../../api/gen/rigmesh/v1/queue.js";
import { type Address, checkId, checkSeatName, NODE_SENDER, OPERATOR, splitTriple, triple } from "../../api/names.js";
import { checkSender } from "../../api/sender.js";
import { checkBareSeat } from "../../api/targets.js";
import { ITEM_STATES, isOpen, OPEN_STATES } from "../../api/vocabulary.js";
import { findArchived } from "../../platform/store/archive.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Arrival, Settlement } from "../hosts/records.js";
import type { Peer } from "../hosts/registry.js";
import type { Notice } from "../messages/notices.js";
import { changeItems, checkNote } from "./change.js";
import { createItems } from "./create.js";
import {
  awaitsSuccessor,
  itemNotFound,
  lastTransition,
  loadItem,
  loadItems,
  newItem,
  notesLength,
  parseTime,
} from "./item.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import { ITEM, ITEM_PROGRESS, ITEM_RECALL } from "./records.js";
import { parseSchema } from "./schemas.js";
import { type ItemRow, items } from "./tables.js";
import { mayCancel, transition } from "./transitions.js";

/** Items between hosts: what we do with a peer's, and with its word on ours. */
export function exchangeItems(itemStore: ItemStore): void {
  const { handlers, membership } = itemStore.mesh;
  membership.onRemove.push((tx, peerId) => strand(tx, itemStore, peerId));
  handlers.register(ITEM, {
    receive: (tx, peer, arrivals) => receive(tx, itemStore, peer, arrivals),
    settle: (tx, _peer, settlements) => settleOffers(tx, itemStore, settlements),
  });
  handlers.register(ITEM_RECALL, { receive: (tx, peer, arrivals) => recall(tx, itemStore, peer, arrivals) });
  handlers.register(ITEM_PROGRESS, { receive: (tx, peer, arrivals) => follow(tx, itemStore, peer, arrivals) });
}

async function receive(
  tx: Transaction,
  itemStore: ItemStore,
  peer: Peer,
  arrivals: Arrival<ItemOffer>[],
): Promise<Array<RigError | undefined>> {
  const offered = ({ record: { source, noNudge: quiet, item = Item.create() }, seq }: Arrival<ItemOffer>): ItemRow => {
    const { qitemId: id, body, summary, priority, tier, tags, chainOfRecord: chain, expiresAt, taskId } = item;
    const to = { seat: checkBareSeat(item.destinationSession, itemStore.self), host: itemStore.self };
    const draft = {
      id,
      source: checkSender(source, peer.id),
      to,
      body,
      summary,
      priority,
      tier,
      tags,
      chain,
      expiresAt,
      taskId,
      resultSchema: item.resultSchemaJson === undefined ? undefined : parseSchema(item.resultSchemaJson),
      quiet,
    };
    const createdAt = parseTime("creation time", item.tsCreated);
    return { ...newItem(draft, seq, createdAt), updatedAt: tx.now };
  };
  const results = await createItems(
    tx,
    itemStore,
    arrivals.map((arrival) => attempt(() => offered(arrival))),
  );
  return results.map((result) => {
    if (result instanceof RigError) return result;
    // A repeat from a restored host, whose copy is behind.
    if (result.history.length > 1) itemStore.report(tx, result);
    return undefined;
  });
}

async function recall(
  tx: Transaction,
  itemStore: ItemStore,
  peer: Peer,
  arrivals: Arrival<ItemRecall>[],
): Promise<undefined[]> {
  const orders = arrivals.flatMap(({ record: { id, actor, note, successorsToo } }) => {
    const order = attempt(() => {
      checkNote(note);
      const caller = { ...checkSender(actor, peer.id), inSeat: false, operator: false };
      return { id: checkId(id), change: { verb: "update", state: "canceled", note } as const, caller, successorsToo };
    });
    return order instanceof RigError ? [] : order;
  });
  // An item that has closed meanwhile needs no answer: its progress is already on the way.
  await changeItems(tx, itemStore, orders);
  for (const { id, caller, change } of orders.filter(({ successorsToo }) => successorsToo)) {
    const item = await loadItem(tx.db, id);
    if (item?.host === itemStore.self && mayCancel(item, caller)) await cancelWork(tx, itemStore, id, change.note);
  }
  return [];
}

async function follow(
  tx: Transaction,
  itemStore: ItemStore,
  peer: Peer,
  arrivals: Arrival<ItemProgress>[],
): Promise<undefined[]> {
  const copies = await loadItems(
    tx.db,
    arrivals.map(({ record }) => checkId(record.item?.qitemId ?? "")),
  );
  const changes: ItemChange[] = [];
  for (const { record } of arrivals) {
    const before = copies.get(record.item?.qitemId ?? "");
    if (!record.item || before?.host !== peer.id || isStale(before, record)) continue;
    const after = progressed(before, record.item, record.transitions, tx.now);
    copies.set(after.id, after);
    changes.push({ before, after, signer: signerOf(after) });
  }
  await itemStore.record(tx, changes);
  return [];
}

/** A repeat tells a history that the copy's already contains. Versions would not do: a restored host rewinds them. */
function isStale(copy: ItemRow, { transitions }: ItemProgress): boolean {
  const [theirs, ours] = [transitions.at(-1), copy.history[transitions.length - 1]];
  return theirs?.ts === ours?.ts && theirs?.verb === ours?.verb;
}

/** A peer can vouch only for its own seats, so word of what anyone else did there comes from its node. */
function signerOf(copy: ItemRow): Address {
  const { seat, host } = splitTriple(lastTransition(copy)?.actorSession ?? "");
  return checkSender({ seat: host === copy.host ? seat : NODE_SENDER, host: copy.host }, copy.host);
}

function progressed(copy: ItemRow, item: Item, history: ItemRow["history"], now: number): ItemRow {
  const time = (text: string | undefined): number | null => (text === undefined ? null : parseTime("time", text));
  const state = oneOf("state", item.state, ITEM_STATES);
  const result = item.resultJson ?? null;
  if (result !== null) JSON.parse(result);
  return {
    ...copy,
    state,
    claimedBy: item.claimedBy === undefined ? null : checkSeatName(item.claimedBy),
    claimedAt: time(item.claimedAt),
    attempt: item.attempt,
    dueAt: time(item.closureRequiredAt),
    blockedOn: item.blockedOn ?? null,
    handedOffTo: item.handedOffTo ?? null,
    closureReason: item.closureReason ?? null,
    closureTarget: item.closureTarget ?? null,
    result,
    history,
    size: copy.body.length + (result?.length ?? 0) + notesLength(history),
    updatedAt: time(item.tsUpdated) ?? now,
    closedAt: isOpen(state) ? null : now,
  };
}

async function settleOffers(tx: Transaction, itemStore: ItemStore, settlements: Settlement[]): Promise<void> {
  tx.afterCommit(() => {
    for (const { subject } of settlements) itemStore.answers.notify(subject);
  });
  const troubled = settlements.filter(({ outcome }) => outcome.kind !== "accepted");
  const copies = await loadItems(
    tx.db,
    troubled.map(({ subject }) => subject),
  );
  const notices: Notice[] = [];
  const changes: ItemChange[] = [];
  for (const { subject, outcome } of troubled) {
    const copy = copies.get(subject);
    if (copy?.state !== "pending") continue;
    const destination = triple({ seat: copy.destination, host: copy.host });
    // It may have arrived, so it is stranded with the items that are known to have.
    if (outcome.kind === "abandoned" && outcome.written) continue;
    const error =
      outcome.kind === "refused"
        ? outcome.error
        : new RigError("unknown_host", `${copy.host} was removed.`, "Give the work to another seat.");
    const note = `${destination} did not get it: ${error.message} ${error.hint}`;
    changes.push(
      itemStore.automatic(tx, copy, { verb: "refuse", note, resultJson: JSON.stringify(error) }),
      ...(await giveBack(tx, itemStore, copy, note)),
    );
    // A source who is still waiting hears it from the call.
    if (!itemStore.answers.has(copy.id))
      notices.push({ to: copy.sourceSeat, orOperator: true, body: `Queue item ${copy.id} was refused. ${note}` });
  }
  await itemStore.record(tx, changes);
  await itemStore.messages.notify(tx, notices);
}

/** A removed host will never report again, so what was open there becomes the operator's to settle. */
async function strand(tx: Transaction, itemStore: ItemStore, peerId: string): Promise<void> {
  const copies = await tx.db
    .select()
    .from(items)
    .where(and(inArray(items.state, OPEN_STATES), eq(items.host, peerId)));
  const note = `${peerId} was removed, so nothing more will be heard of this item. It may or may not get done there.`;
  await itemStore.record(
    tx,
    copies.map((copy) => itemStore.automatic(tx, copy, { verb: "block", blockedOn: OPERATOR, note })),
  );
  const tell = ({ id, sourceSeat }: ItemRow): Notice => ({
    to: sourceSeat,
    body: `Queue item ${id} is unconfirmed: ${note}`,
    merge: { topic: "unconfirmed", subject: id },
  });
  await itemStore.messages.notify(tx, copies.map(tell));
}

/** If a successor never reaches its host, the work returns to the owner who handed it off. */
async function giveBack(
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
export async function recallItem(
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
      ...(await giveBack(tx, itemStore, before, "The handoff was canceled.")),
    ]);
    return after;
  }
  sendRecall(tx, itemStore, before, caller, { note, successorsToo });
  return before;
}

function sendRecall(
  tx: Transaction,
  itemStore: ItemStore,
  { id, host }: ItemRow,
  caller: Caller,
  how: Pick<ItemRecall, "note" | "successorsToo">,
): void {
  // The node's own cancellations go under the operator's name, which the other host lets cancel.
  const actor = { seat: caller.operator ? OPERATOR : caller.seat, host: itemStore.self };
  itemStore.mesh.report(tx, host, ITEM_RECALL, id, { id, actor, ...how });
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
  } else if (isOpen(item.state)) await recallItem(tx, itemStore, id, node, note, true);
  else if (awaitsSuccessor(item)) sendRecall(tx, itemStore, item, node, { note, successorsToo: true });
}
