import { asc, type SQL, sql } from "drizzle-orm";
import { nodeCaller } from "../../api/caller.js";
import { attempt, oneOf, type RigError } from "../../api/errors.js";
import type { OpenEntry } from "../../api/gen/rigmesh/v1/peer.js";
import { Item, type ItemUpdate } from "../../api/gen/rigmesh/v1/queue.js";
import { checkSize, LIMITS } from "../../api/limits.js";
import { checkId } from "../../api/names.js";
import { CLOSURE_REASONS, ITEM_STATES, isOpen } from "../../api/vocabulary.js";
import { indexBy } from "../../base/collections.js";
import type { Database } from "../../platform/store/database.js";
import { MOST_ROWS_A_PAGE, type Page, pageOf } from "../../platform/store/paging.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { OpenRow } from "../hosts/reconcile.js";
import type { Arrival } from "../hosts/records.js";
import type { Notice } from "../messages/notices.js";
import { cancelWork, sendCancel } from "./cancel.js";
import { checkResultJson } from "./change.js";
import { hasEnded, isCopyOn, sendClosure } from "./copies.js";
import { FoundItems, forEachItem, loadBatch } from "./find.js";
import {
  awaitsSuccessor,
  followerOf,
  hasStep,
  isGone,
  isUnsettled,
  loadItems,
  movedAt,
  reportsTo,
  successorOf,
} from "./item.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import { comeBack, followPlace } from "./places.js";
import { items } from "./tables.js";
import { giveUpOn, moved, pageWhere, sentBetween } from "./unreachable.js";
import { repeatEnded } from "./waits.js";

/** Equal for an item and a copy that is up to date. The database computes it, so that no history is read out. */
const HISTORY_DIGEST = sql<string>`left(encode(sha256(convert_to(history, 'UTF8')), 'hex'), 16)`;
/** What a host replies about an item that it does not have. */
const MISSING = "missing";

/**
 * The item's host is right about an item, with one exception: work that its source knows to have ended stays ended.
 * Each host lists what it has unsettled, which finds every item that is unsettled on either.
 */
export function reconcileItems(itemStore: ItemStore): void {
  const { self } = itemStore;
  compare(itemStore, "item", { sent: (peer) => sentBetween(self, peer), received: (peer) => sentBetween(peer, self) });
  compare(itemStore, "item.moved", {
    sent: (peer) => moved("host", peer),
    received: (peer) => moved("follower", peer),
  });
}

/** `sent` selects the copies that follow a peer's rows, and `received` the rows that its copies follow. */
function compare(
  itemStore: ItemStore,
  name: string,
  { sent, received }: Record<"sent" | "received", (peerId: string) => SQL | undefined>,
): void {
  const { mesh } = itemStore;
  mesh.reconcile({
    name: `${name}.sent`,
    list: (db, peerId, afterSeq) => listShared(db, pageWhere(sent(peerId), afterSeq)),
    answer: (tx, peerId, entries) => correctCopies(tx, itemStore, peerId, entries),
    apply: async (tx, peerId, rows, replies) => {
      await failLostItems(
        tx,
        itemStore,
        peerId,
        rows.flatMap((row) => (replies.has(row.id) ? { ...row, ...replies.get(row.id) } : [])),
      );
      await repeatCancels(tx, itemStore, rows);
      await repeatEnded(
        tx,
        itemStore,
        rows.map(({ id }) => id),
      );
    },
  });
  mesh.reconcile({
    name: `${name}.received`,
    list: (db, peerId, afterSeq) => listShared(db, pageWhere(received(peerId), afterSeq)),
    answer: (tx, peerId, entries) => checkSettledCopies(tx, itemStore, peerId, entries),
    apply: (tx, _peerId, rows, replies) =>
      forEachItem(
        tx.db,
        rows.flatMap(({ id }) => (replies.has(id) ? id : [])),
        (item, id) =>
          item && itemStore.sendSnapshot(tx, item, { rewind: true, whole: replies.get(id)?.state === MISSING }),
      ),
  });
}

async function listShared(db: Database, page: SQL): Promise<Page<OpenRow>> {
  const { id, seq, size } = items;
  const rows = await db.select({ id, seq, size, state: HISTORY_DIGEST }).from(items).where(page).orderBy(asc(seq));
  return pageOf(rows, MOST_ROWS_A_PAGE);
}

async function outlines(
  db: Database,
  entries: OpenEntry[],
): Promise<Map<string, { closedAt: number | null; digest: string }>> {
  const { id, closedAt } = items;
  const ids = entries.map((entry) => entry.id);
  const rows = await db
    .select({ id, closedAt, digest: HISTORY_DIGEST })
    .from(items)
    .where(sql`${id} = any(${sql.param(ids)}::text[])`);
  return indexBy(rows, (row) => row.id);
}

/**
 * On the item's host: sends a snapshot for each copy that differs, and names the items that are not here. Of
 * one that has moved on it says when and, unless the copy is to hear no more, where to.
 */
async function correctCopies(
  tx: Transaction,
  itemStore: ItemStore,
  peerId: string,
  copies: OpenEntry[],
): Promise<OpenEntry[]> {
  const known = await outlines(tx.db, copies);
  const differing = copies.flatMap(({ id, state }) => (known.get(id)?.digest === state ? [] : id));
  const missing: OpenEntry[] = [];
  await forEachItem(tx.db, differing, (item, id) => {
    if (item && reportsTo(item, itemStore.self) === peerId) itemStore.sendSnapshot(tx, item, { rewind: true });
    else if (!item?.follower || movedAt(item) === 0) missing.push({ id, state: MISSING });
    else if (isGone(item)) missing.push({ id, state: `${movedAt(item)} ${item.host}` });
    else if (item.host !== peerId)
      missing.push({
        id,
        state: item.sourceHost === peerId ? `${movedAt(item)} ${followerOf(item)}` : `${movedAt(item)}`,
      });
  });
  return missing;
}

/** On the source's host: deals with items that are unsettled on their own host, where the copy is settled or gone. */
async function checkSettledCopies(
  tx: Transaction,
  itemStore: ItemStore,
  peerId: string,
  entries: OpenEntry[],
): Promise<OpenEntry[]> {
  const known = await outlines(tx.db, entries);
  // This host lists its unsettled copies itself.
  const settled = entries.flatMap(({ id }) => (known.get(id)?.closedAt === null ? [] : id));
  const wanted: OpenEntry[] = [];
  await forEachItem(tx.db, settled, (copy, id) => {
    if (!copy) wanted.push({ id, state: MISSING });
    else if (isCopyOn(copy, peerId) && hasEnded(copy)) sendClosure(tx, itemStore, copy);
    else if (isCopyOn(copy, peerId)) wanted.push({ id, state: copy.state });
  });
  return wanted;
}

async function failLostItems(tx: Transaction, itemStore: ItemStore, peerId: string, missing: OpenRow[]): Promise<void> {
  if (missing.length === 0) return;
  const copies = await loadItems(
    tx.db,
    missing.map(({ id }) => id),
  );
  const unsent = await itemStore.mesh.outbox.waiting(
    tx.db,
    [...copies.values()].flatMap(({ recordSeq }) => recordSeq ?? []),
  );
  const note = `${peerId} does not have it: that host was removed before it got the item, restored from an older backup, or set up anew. Some of the work may have been done.`;
  const changes: ItemChange[] = [];
  const notices: Notice[] = [];
  for (const { id, seq, state } of missing) {
    const copy = copies.get(id);
    if (copy?.seq !== seq || !isUnsettled(copy) || successorOf(copy) || unsent.has(copy.recordSeq ?? 0)) continue;
    if (copy.host !== peerId) continue;
    const [when, host] = state.split(" ");
    if (Number(when) >= movedAt(copy)) {
      await followPlace(tx, itemStore, copy, host);
      continue;
    }
    if (copy.follower && isOpen(copy.state) && itemStore.seats.layouts.hostOf(copy.destination) === itemStore.self) {
      await comeBack(tx, itemStore, copy, note);
      continue;
    }
    changes.push(...(await giveUpOn(tx, itemStore, copy, { verb: "lose", note })));
    if (copy.cancelRequestedAt !== null || copy.sourceHost !== itemStore.self) continue;
    const body = `Queue item ${id} was lost. ${note}`;
    notices.push({ to: copy.sourceSeat, orOperator: true, body, merge: { topic: "lost", subject: id } });
  }
  await itemStore.record(tx, changes);
  await itemStore.messages.notify(tx, notices);
}

/** A host may have acknowledged a cancel, and then been restored to before it. */
async function repeatCancels(tx: Transaction, itemStore: ItemStore, rows: OpenRow[]): Promise<void> {
  const asked = await tx.db
    .select({ id: items.id })
    .from(items)
    .where(sql`id = any(${sql.param(rows.map(({ id }) => id))}::text[]) and cancel_requested_at is not null`);
  const node = nodeCaller(itemStore.self);
  await forEachItem(
    tx.db,
    asked.map(({ id }) => id),
    (copy) => copy && sendCancel(tx, itemStore, copy, node),
  );
}

/** On the item's host: ends work that its source knows to have ended, unless the item was reopened since. */
export async function closeLikeCopies(
  tx: Transaction,
  itemStore: ItemStore,
  peerId: string,
  arrivals: Arrival<ItemUpdate>[],
): Promise<Array<RigError | undefined>> {
  const ids = arrivals.map(({ record }) => checkId(record.item?.qitemId ?? ""));
  const found = await FoundItems.load(tx.db, ids, loadBatch);
  const note = `${peerId} has it as closed: it closed there while the hosts were apart, or here before a restore.`;
  const changes: ItemChange[] = [];
  const handedOff: string[] = [];
  const close = ({ item = Item.create(), steps, index }: ItemUpdate): undefined => {
    const before = found.get(item.qitemId);
    if (!before || reportsTo(before, itemStore.self) !== peerId) return;
    if (hasStep(before.history, index, steps[0])) itemStore.sendSnapshot(tx, before);
    else if (awaitsSuccessor(before) || before.host !== itemStore.self) handedOff.push(before.id);
    else if (isOpen(before.state)) {
      const { resultJson, closureTarget } = item;
      checkResultJson(resultJson);
      checkSize("closure target", closureTarget, LIMITS.referenceBytes);
      const state = oneOf(
        "closed state",
        item.state,
        ITEM_STATES.filter((state) => !isOpen(state)),
      );
      const closureReason = CLOSURE_REASONS.find((reason) => reason === item.closureReason);
      const change = itemStore.automatic(tx, before, {
        verb: "reconcile",
        state,
        closureReason,
        closureTarget,
        resultJson,
        note,
      });
      found.willChange(tx, change.after);
      changes.push(change);
    }
  };
  const answers = arrivals.map(({ record }) => attempt(() => close(record)));
  await itemStore.record(tx, changes);
  for (const id of handedOff) await cancelWork(tx, itemStore, id, note);
  return answers;
}
