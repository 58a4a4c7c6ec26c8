import { and, eq, inArray, sql } from "drizzle-orm";
import { nodeCaller } from "../../api/caller.js";
import { ItemPlace, type ItemRef } from "../../api/gen/rigmesh/v1/queue.js";
import { checkHostId, checkId, OPERATOR } from "../../api/names.js";
import { decode, encode } from "../../api/rpc.js";
import { isOpen } from "../../api/vocabulary.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Arrival, Settlement } from "../hosts/records.js";
import { sendCancel } from "./cancel.js";
import { isCopyOn } from "./copies.js";
import { findItem } from "./find.js";
import { AFTER_RESTORE, followerOf, isGone, loadItem, MOVED, movedAt } from "./item.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import { ITEM_WHERE } from "./records.js";
import { stillAsked } from "./still-asked.js";
import { COPY_URGENCY, type ItemRow, items } from "./tables.js";
import type { Change } from "./transitions.js";

/** The row on `self` of an item that has changed hosts, and lives on `host`. */
export function placed(row: ItemRow, host: string, self: string): ItemRow {
  const urgency = (row.urgency % COPY_URGENCY) + (host === self ? 0 : COPY_URGENCY);
  return { ...row, host, urgency, follower: followerOf(row) };
}

/** Has a copy follow `host` from now on, and asks that host for what it has missed. */
function repoint(tx: Transaction, itemStore: ItemStore, copy: ItemRow, host: string): void {
  const { id } = copy;
  tx.update(items, id, { host, follower: followerOf(copy) });
  itemStore.mesh.report(tx, host, ITEM_WHERE, id, { id });
  if (copy.cancelRequestedAt !== null) sendCancel(tx, itemStore, { ...copy, host }, nodeCaller(itemStore.self));
}

/**
 * For a copy that the item's host will not report to, because `follower` gets its steps. The source goes on hearing
 * from there. On any other host the row stays, closed, so that a repeat of an older transfer is known for one.
 */
export function leave(tx: Transaction, itemStore: ItemStore, copy: ItemRow, follower: string): void {
  const { id, host, sourceHost } = copy;
  if (sourceHost !== itemStore.self)
    tx.update(items, id, { state: "handed-off", closureReason: MOVED, closureTarget: host, closedAt: tx.now });
  else if (follower === host) tx.update(items, id, { follower: sourceHost });
  else repoint(tx, itemStore, { ...copy, follower: sourceHost }, follower);
}

/** Makes an item live here again, because its host does not have it. A claim by a replica there ends. */
export async function comeBack(tx: Transaction, itemStore: ItemStore, copy: ItemRow, note: string): Promise<ItemRow> {
  const { self, seats } = itemStore;
  const isFreed = copy.claimedBy !== null && copy.claimedBy !== copy.destination && !seats.find(copy.claimedBy);
  const state = copy.cancelRequestedAt !== null ? "canceled" : isFreed ? "pending" : undefined;
  const { after } = itemStore.automatic(tx, placed(copy, self, self), { verb: "reconcile", state, note });
  await itemStore.record(tx, [{ before: copy, after }]);
  return after;
}

/** Acts on what a copy's host says of where the item has gone. */
export async function followPlace(tx: Transaction, itemStore: ItemStore, copy: ItemRow, host: string | undefined) {
  if (host === undefined) leave(tx, itemStore, copy, copy.host);
  else if (host !== itemStore.self) repoint(tx, itemStore, copy, checkHostId(host));
  else if (isOpen(copy.state))
    await hold(tx, itemStore, await comeBack(tx, itemStore, copy, `${copy.host} gave it back after the backup.`));
}

export async function receivePlaces(tx: Transaction, itemStore: ItemStore, peerId: string, news: Arrival<ItemPlace>[]) {
  for (const { record } of news) {
    const copy = await loadItem(tx.db, checkId(record.id));
    if (isCopyOn(copy, peerId) && record.movedAtMs >= movedAt(copy))
      await followPlace(tx, itemStore, copy, record.host);
  }
  return news.map(() => undefined);
}

/** Says where each item lives, and brings the asker's copy up to date. */
export async function answerWhere(tx: Transaction, itemStore: ItemStore, peerId: string, asked: Arrival<ItemRef>[]) {
  const replies: Array<Buffer | undefined> = [];
  for (const { record } of asked) {
    const row = await findItem(tx.db, checkId(record.id));
    if (row && followerOf(row) === peerId) itemStore.sendSnapshot(tx, row, { rewind: true });
    const known = row && !isGone(row) && { id: row.id, host: row.host, movedAtMs: movedAt(row) };
    replies.push(known ? encode(ItemPlace, known) : undefined);
  }
  return replies;
}

/** Keeps an item from its pool until each of the rig's hosts has said that it does not have it. */
async function hold(tx: Transaction, itemStore: ItemStore, item: ItemRow): Promise<boolean> {
  const { mesh, seats } = itemStore;
  const hosts = seats.layouts.of(item.destination)?.hosts.filter((host) => mesh.registry.get(host)) ?? [];
  if (hosts.length === 0 || !isOpen(item.state) || item.blockedOn === AFTER_RESTORE) return false;
  for (const host of hosts) mesh.report(tx, host, ITEM_WHERE, item.id, { id: item.id });
  // What it is blocked on must not be lost, so `holdUnblocked` holds it once that has ended.
  if (item.state === "blocked") return false;
  await block(tx, itemStore, item);
  return true;
}

function block(tx: Transaction, itemStore: ItemStore, item: ItemRow): Promise<void> {
  const note = "This host was restored from a backup, and another may have taken the item since.";
  return itemStore.record(tx, [itemStore.automatic(tx, item, { verb: "block", blockedOn: AFTER_RESTORE, note })]);
}

/** For items that were blocked at a restore, and whose wait ends before the other hosts have answered. */
export async function holdUnblocked(tx: Transaction, itemStore: ItemStore, changes: ItemChange[]): Promise<void> {
  const { self, mesh, seats } = itemStore;
  if (!mesh.self.restoredAtSeq) return;
  const isFree = (item: ItemRow): boolean => item.host === self && isOpen(item.state) && item.state !== "blocked";
  const freed = changes.flatMap(({ before, after }) =>
    before?.state === "blocked" &&
    before.blockedOn !== AFTER_RESTORE &&
    isFree(after) &&
    seats.layouts.of(after.destination)
      ? after.id
      : [],
  );
  for (const id of freed.length === 0 ? [] : await stillAsked(tx, freed)) {
    const item = await loadItem(tx.db, id);
    if (item && isFree(item)) await block(tx, itemStore, item);
  }
}

/** For the first start after a restore: any item of a pool across hosts may have gone elsewhere since the backup. */
export async function holdAfterRestore(tx: Transaction, itemStore: ItemStore): Promise<void> {
  const { self, seats, messages } = itemStore;
  const pools = seats.layouts.all().flatMap((layout) => layout.seats.flatMap(({ pool }) => pool ?? []));
  const open = and(inArray(items.destination, pools), sql`closed_at is null`, eq(items.host, self));
  let held = 0;
  for (const { id } of await tx.db.select({ id: items.id }).from(items).where(open).orderBy(items.seq)) {
    const item = await loadItem(tx.db, id);
    if (item && (await hold(tx, itemStore, item))) held++;
  }
  const body = `After the restore, ${held} of the pools' items wait until the other hosts of their rigs have answered. If one stays away, \`rig queue resolve ID\` lets an item go, and \`rig host rm HOST --force\` all of them.`;
  if (held > 0) await messages.notify(tx, [{ to: OPERATOR, body }]);
}

/** An item that a peer knows to have moved on is given up. One that none does is let go after the last answer. */
export async function settleWhere(tx: Transaction, itemStore: ItemStore, settlements: Settlement[]): Promise<void> {
  const { self } = itemStore;
  const unanswered = await stillAsked(
    tx,
    settlements.map(({ subject }) => subject),
  );
  for (const { subject, outcome } of settlements) {
    const before = await loadItem(tx.db, subject);
    if (before?.host !== self || !isOpen(before.state)) continue;
    const { host, movedAtMs = 0 } = outcome.kind === "accepted" ? decode(ItemPlace, outcome.reply) : {};
    if (host && host !== self && movedAtMs > movedAt(before)) await giveUp(tx, itemStore, before, checkHostId(host));
    else if (before.blockedOn === AFTER_RESTORE && !unanswered.has(subject))
      await itemStore.record(tx, [itemStore.automatic(tx, before, { verb: "unblock", note: "No other host has it." })]);
  }
}

async function giveUp(tx: Transaction, itemStore: ItemStore, before: ItemRow, host: string): Promise<void> {
  const { self, seats, messages } = itemStore;
  const change: Change = { verb: "reconcile", note: `It went to ${host} after the backup.` };
  const after = { ...placed(itemStore.automatic(tx, before, change).after, host, self), holder: null, leaseMs: null };
  await itemStore.record(tx, [{ before, after }]);
  const home = seats.layouts.hostOf(before.destination) ?? self;
  if (home === self) repoint(tx, itemStore, after, host);
  else leave(tx, itemStore, after, home);
  const body = `Queue item ${before.id} has gone to another replica - stop work on it.`;
  if (before.claimedBy !== null) await messages.notify(tx, [{ to: before.claimedBy, body }]);
}
