import { and, eq, inArray } from "drizzle-orm";
import { attempt, oneOf, RigError } from "../../api/errors.js";
import { Item, type ItemCancel, type ItemOffer, type ItemProgress } from "../../api/gen/rigmesh/v1/queue.js";
import { type Address, checkId, checkSeatName, NODE_SENDER, OPERATOR, splitTriple, triple } from "../../api/names.js";
import { checkSender } from "../../api/sender.js";
import { checkBareSeat } from "../../api/targets.js";
import { ITEM_STATES, isOpen, OPEN_STATES } from "../../api/vocabulary.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Arrival, Settlement } from "../hosts/records.js";
import type { Peer } from "../hosts/registry.js";
import type { Notice } from "../messages/notices.js";
import { cancelWork, returnToPredecessor } from "./cancel.js";
import { changeItems, checkNote } from "./change.js";
import { createItems } from "./create.js";
import { lastTransition, loadItem, loadItems, newItem, notesLength, parseTime } from "./item.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import { ITEM, ITEM_CANCEL, ITEM_PROGRESS } from "./records.js";
import { parseSchema } from "./schemas.js";
import { type ItemRow, items } from "./tables.js";
import { mayCancel } from "./transitions.js";

/** Items between hosts: what we do with a peer's, and with its word on ours. */
export function registerItemRecords(itemStore: ItemStore): void {
  const { handlers, membership } = itemStore.mesh;
  membership.onRemove.push((tx, peerId) => blockItemsOfRemovedHost(tx, itemStore, peerId));
  handlers.register(ITEM, {
    receive: (tx, peer, arrivals) => receiveOffers(tx, itemStore, peer, arrivals),
    settle: (tx, _peer, settlements) => settleOffers(tx, itemStore, settlements),
  });
  handlers.register(ITEM_CANCEL, { receive: (tx, peer, arrivals) => receiveCancels(tx, itemStore, peer, arrivals) });
  handlers.register(ITEM_PROGRESS, { receive: (tx, peer, arrivals) => applyProgress(tx, itemStore, peer, arrivals) });
}

async function receiveOffers(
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

async function receiveCancels(
  tx: Transaction,
  itemStore: ItemStore,
  peer: Peer,
  arrivals: Arrival<ItemCancel>[],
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

async function applyProgress(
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
    const after = withProgress(before, record.item, record.transitions, tx.now);
    copies.set(after.id, after);
    changes.push({ before, after, noticeSender: noticeSenderOf(after) });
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
function noticeSenderOf(copy: ItemRow): Address {
  const { seat, host } = splitTriple(lastTransition(copy)?.actorSession ?? "");
  return checkSender({ seat: host === copy.host ? seat : NODE_SENDER, host: copy.host }, copy.host);
}

function withProgress(copy: ItemRow, item: Item, history: ItemRow["history"], now: number): ItemRow {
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
      ...(await returnToPredecessor(tx, itemStore, copy, note)),
    );
    // A source who is still waiting hears it from the call.
    if (!itemStore.answers.has(copy.id))
      notices.push({ to: copy.sourceSeat, orOperator: true, body: `Queue item ${copy.id} was refused. ${note}` });
  }
  await itemStore.record(tx, changes);
  await itemStore.messages.notify(tx, notices);
}

/** A removed host will never report again, so what was open there becomes the operator's to settle. */
async function blockItemsOfRemovedHost(tx: Transaction, itemStore: ItemStore, peerId: string): Promise<void> {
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
