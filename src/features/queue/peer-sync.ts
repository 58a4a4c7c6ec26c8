import { attempt, RigError } from "../../api/errors.js";
import { Item, type ItemOffer } from "../../api/gen/rigmesh/v1/queue.js";
import { OPERATOR, triple } from "../../api/names.js";
import { checkSender } from "../../api/sender.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { checkFiles } from "../attachments/files.js";
import { checkChange } from "../commits/change.js";
import type { Arrival, Settlement } from "../hosts/records.js";
import type { Notice } from "../messages/notices.js";
import { resumeAfterTransfers, tellFilesStayed } from "./attached.js";
import type { Borrowing } from "./borrowing.js";
import { receiveCancels, settleCancels } from "./cancel.js";
import { applySnapshots, applyUpdates } from "./copies.js";
import { createItems, rowFromPeer } from "./create.js";
import { forEachItem } from "./find.js";
import { isWaiting, loadItems } from "./item.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import { answerWhere, receivePlaces, settleWhere } from "./places.js";
import { closeLikeCopies, reconcileItems } from "./reconcile.js";
import {
  COPY_CLOSED,
  ITEM_CANCEL,
  ITEM_MOVED,
  ITEM_SNAPSHOT,
  ITEM_TRANSFER,
  ITEM_UPDATE,
  ITEM_WHERE,
  OFFERS,
  POOL_NUDGE,
} from "./records.js";
import type { ItemRow } from "./tables.js";
import { receiveTransfers, settleTransfers } from "./transfer.js";
import { blockItemsOfRemovedHost, giveUpOn, moved, sentBetween } from "./unreachable.js";

/** Handles a peer's items, and its answers and reports about ours. */
export function registerItemRecords(itemStore: ItemStore, borrowing: Borrowing): void {
  const { handlers, membership } = itemStore.mesh;
  membership.beforeRemove.push(
    (tx, peerId, seq) => blockItemsOfRemovedHost(tx, itemStore, peerId, sentBetween(itemStore.self, peerId), seq),
    (tx, peerId, seq) => blockItemsOfRemovedHost(tx, itemStore, peerId, moved("host", peerId), seq),
  );
  for (const kind of OFFERS)
    handlers.register(kind, {
      receive: (tx, peer, arrivals) => receiveOffers(tx, itemStore, peer.id, arrivals),
      settle: (tx, _peerId, settlements) => settleOffers(tx, itemStore, settlements),
    });
  handlers.register(ITEM_TRANSFER, {
    receive: (tx, peer, arrivals) =>
      receiveTransfers(tx, itemStore, peer, arrivals, (ticket, id) => borrowing.arrived(ticket, id)),
    settle: (tx, peerId, settlements) => settleTransfers(tx, itemStore, peerId, settlements),
  });
  handlers.register(ITEM_CANCEL, {
    receive: (tx, peer, arrivals) => receiveCancels(tx, itemStore, peer.id, arrivals),
    settle: (tx, peerId, settlements) => settleCancels(tx, itemStore, peerId, settlements),
  });
  handlers.register(COPY_CLOSED, {
    receive: (tx, peer, arrivals) => closeLikeCopies(tx, itemStore, peer.id, arrivals),
  });
  // Snapshots come first: an update that was sent before one is then a repeat, and one that was sent after it follows on.
  handlers.register(ITEM_SNAPSHOT, {
    receive: (tx, peer, arrivals) => applySnapshots(tx, itemStore, peer.id, arrivals),
    settle: (tx, peerId, settlements) => settleSnapshots(tx, itemStore, peerId, settlements),
  });
  handlers.register(ITEM_UPDATE, {
    receive: (tx, peer, arrivals) => applyUpdates(tx, itemStore, peer.id, arrivals),
    settle: (tx, _peerId, settlements) => settleUpdates(tx, itemStore, settlements),
  });
  handlers.register(ITEM_MOVED, { receive: (tx, peer, arrivals) => receivePlaces(tx, itemStore, peer.id, arrivals) });
  handlers.register(ITEM_WHERE, {
    receive: (tx, peer, arrivals) => answerWhere(tx, itemStore, peer.id, arrivals),
    settle: (tx, _peerId, settlements) => settleWhere(tx, itemStore, settlements),
  });
  handlers.register(POOL_NUDGE, {
    receive: async (tx, peer, arrivals) => {
      const nudges = arrivals.map(({ record }) => record);
      await itemStore.remoteReplicas.receiveNudges(tx, peer.id, nudges);
      return nudges.map(() => undefined);
    },
  });
  resumeAfterTransfers(itemStore, (tx, peerId, arrival) =>
    applySnapshots(tx, itemStore, peerId, [arrival], { fetched: true }),
  );
  reconcileItems(itemStore);
}

async function receiveOffers(
  tx: Transaction,
  itemStore: ItemStore,
  peerId: string,
  arrivals: Arrival<ItemOffer>[],
): Promise<Array<RigError | undefined>> {
  const offered = arrivals.map(({ record: { source, noNudge, hops, files, item = Item.create() }, seq }) =>
    attempt(() => {
      const row = rowFromPeer(tx, item, {
        source: checkSender(source, peerId),
        host: itemStore.self,
        quiet: noNudge,
        seq,
        hops,
      });
      if (files.length === 0 && !item.change) return row;
      return { ...row, files: checkFiles(files), change: checkChange(item.change), fetching: true };
    }),
  );
  return (await createItems(tx, itemStore, offered)).map((result) => {
    if (result instanceof RigError) return result;
    // A repeat from a restored host, whose copy is behind.
    if (result.history.length > 1) itemStore.sendSnapshot(tx, result);
    return undefined;
  });
}

async function settleOffers(tx: Transaction, itemStore: ItemStore, settlements: Settlement[]): Promise<void> {
  tx.afterCommit(() => {
    for (const { subject } of settlements) itemStore.answers.notify(subject);
  });
  // One that was written before its host was removed may have arrived, so it is treated like those that did.
  const failed = settlements.filter(
    ({ outcome }) => outcome.kind === "refused" || (outcome.kind === "abandoned" && !outcome.written),
  );
  const copies = await loadItems(
    tx.db,
    failed.map(({ subject }) => subject),
  );
  const notices: Notice[] = [];
  const changes: ItemChange[] = [];
  for (const { subject, outcome } of failed) {
    const copy = copies.get(subject);
    if (!copy || (copy.state !== "pending" && !isWaiting(copy))) continue;
    const destination = triple({ seat: copy.destination, host: copy.host });
    const error =
      outcome.kind === "refused"
        ? outcome.error
        : new RigError("unknown_host", `${copy.host} was removed.`, "Give the work to another seat.");
    const note = `${destination} did not get it: ${error.message} ${error.hint}`;
    changes.push(...(await giveUpOn(tx, itemStore, copy, { verb: "refuse", note, resultJson: JSON.stringify(error) })));
    // A source who is still waiting gets the refusal from the call.
    let told = itemStore.answers.has(copy.id) || copy.cancelRequestedAt !== null;
    for (const hook of itemStore.onRefuse) told ||= await hook(tx, copy, error);
    if (!told)
      notices.push({ to: copy.sourceSeat, orOperator: true, body: `Queue item ${copy.id} was refused. ${note}` });
  }
  await itemStore.record(tx, changes);
  await itemStore.messages.notify(tx, notices);
}

/** An update is refused if the copy lacks the step before it, and by a host that knows only snapshots. */
async function settleUpdates(tx: Transaction, itemStore: ItemStore, settlements: Settlement[]): Promise<void> {
  const refused = new Set(settlements.flatMap(({ subject, outcome }) => (outcome.kind === "refused" ? subject : [])));
  const isOld = settlements.some(
    ({ outcome }) => outcome.kind === "refused" && outcome.error.code === "protocol_mismatch",
  );
  const withFiles: ItemRow[] = [];
  await forEachItem(tx.db, [...refused], (item) => {
    if (item) itemStore.sendSnapshot(tx, item);
    if ((item?.answerFiles || item?.answerChange) && isOld) withFiles.push(item);
  });
  await tellFilesStayed(tx, itemStore, withFiles);
}

function settleSnapshots(
  tx: Transaction,
  itemStore: ItemStore,
  peerId: string,
  settlements: Settlement[],
): Promise<void> {
  const notices = settlements.flatMap(({ subject, outcome }): Notice[] => {
    if (outcome.kind !== "refused") return [];
    const body = `${peerId} could not take the state of queue item ${subject}, which came from there: ${outcome.error.message} ${outcome.error.hint}`;
    return [{ to: OPERATOR, body, merge: { topic: `refused-by:${peerId}`, subject } }];
  });
  return itemStore.messages.notify(tx, notices);
}
