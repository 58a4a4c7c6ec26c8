import { ItemSnapshot } from "../../api/gen/rigmesh/v1/queue.js";
import { decode, encode } from "../../api/rpc.js";
import { isOpen } from "../../api/vocabulary.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { StoredFile } from "../attachments/files.js";
import type { Arrival } from "../hosts/records.js";
import { followerOf, loadItem, ownerOf, sourceOf } from "./item.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import type { ItemRow } from "./tables.js";

export function carriesAny({ files, answerFiles, change, answerChange }: ItemRow): boolean {
  return files !== null || answerFiles !== null || change !== null || answerChange !== null;
}

/** Keeps, fetches or stops fetching the files and the commits of an item. */
export function trackFiles(
  tx: Transaction,
  { attachments, commits, self }: ItemStore,
  { before, after, sender }: ItemChange,
): void {
  const { id: owner, files, answerFiles, change, answerChange } = after;
  const source = sourceOf(after);
  const follower = { seat: source.seat, host: followerOf(after) };
  if (answerFiles && answerFiles !== before?.answerFiles && after.host === self)
    attachments.keep(tx, { kind: "answer", owner, files: answerFiles, from: ownerOf(after), to: follower });
  if (answerChange && answerChange.commit !== before?.answerChange?.commit)
    commits.lend(tx, answerChange.commit, follower.host, owner);
  if (change && !before) {
    commits.lend(tx, change.commit, after.host, owner);
    // Also from this host, the commits have yet to reach the recipient's repository.
    if (after.host === self) after.fetching = true;
  }
  if (!files && !change) return;
  const parcel = {
    kind: "item",
    owner,
    files: files ?? [],
    from: { seat: source.seat, host: sender ?? source.host },
    to: { seat: after.destination, host: after.host },
  } as const;
  const wasOpen = before !== undefined && isOpen(before.state);
  const hasLeft = before?.host === self && after.host !== self;
  if (change && hasLeft) commits.lend(tx, change.commit, after.host, owner);
  if (!after.fetching) {
    if (!before || hasLeft) attachments.keep(tx, parcel);
  } else if (!isOpen(after.state)) attachments.drop(tx, "item", owner, after.destination);
  else if (!wasOpen || sender) attachments.fetch(tx, parcel, before ? tx.seq() : after.seq);
}

/** Puts a snapshot off until the files and commits of its answer are here, so that nobody learns of the answer before them. */
export function deferSnapshot(
  tx: Transaction,
  { attachments, self }: ItemStore,
  copy: ItemRow,
  files: StoredFile[],
  { record, seq }: Arrival<ItemSnapshot>,
): void {
  const to = { seat: copy.sourceSeat, host: copy.sourceHost === self ? self : followerOf(copy) };
  const parcel = { kind: "answer", owner: copy.id, files, from: ownerOf(copy), to } as const;
  attachments.fetch(tx, parcel, seq, encode(ItemSnapshot, record).toString("base64"));
}

type ApplySnapshot = (tx: Transaction, peerId: string, arrival: Arrival<ItemSnapshot>) => Promise<unknown>;

/** Goes on with an item, or with the answer to one, once its files have arrived or never will. */
export function resumeAfterTransfers(itemStore: ItemStore, apply: ApplySnapshot): void {
  const { attachments } = itemStore;
  attachments.onCleared.push((seat) => itemStore.pending.notify(seat));

  attachments.onEnded.set("item", async (tx, { owner }, failure) => {
    const before = await loadItem(tx.db, owner);
    if (!before?.fetching || !isOpen(before.state)) return;
    const what = before.change && failure?.code !== "attachment_lost" ? "commits" : "attachments";
    const note = `Its ${what} did not arrive. ${failure?.message} ${failure?.hint}`;
    const resultJson = what === "commits" ? JSON.stringify(failure) : undefined;
    const { after } = itemStore.automatic(
      tx,
      before,
      failure ? { verb: "reconcile", state: "failed", note, resultJson } : { verb: "receive" },
    );
    await itemStore.record(tx, [{ before, after: failure ? after : { ...after, fetching: null } }]);
  });

  attachments.onEnded.set("answer", async (tx, { owner, fromHost, toSeat, seq, deferred }, failure) => {
    const record = decode(ItemSnapshot, Buffer.from(deferred ?? "", "base64"));
    await apply(tx, fromHost, {
      record: failure ? { ...record, answerFiles: [], answerChange: undefined } : record,
      seq,
    });
    if (!failure) return;
    const body = `The ${record.answerChange ? "commits and files" : "files"} that were sent back with queue item ${owner} did not arrive. ${failure.message}`;
    await itemStore.messages.notify(tx, [{ to: toSeat, orOperator: true, body }]);
  });
}

/** Tells the owner of an item that its source's host took the answer without the files. */
export function tellFilesStayed(tx: Transaction, itemStore: ItemStore, stayed: ItemRow[]): Promise<void> {
  const notices = stayed.map((item) => ({
    to: item.claimedBy ?? item.destination,
    orOperator: true,
    body: `The ${item.answerChange ? "commits and files" : "files"} of your answer to queue item ${item.id} were not sent: the rigmesh on ${item.sourceHost} is too old to carry files. Upgrade it there, and send them in a message.`,
  }));
  return itemStore.messages.notify(tx, notices);
}
