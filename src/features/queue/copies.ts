import { attempt, oneOf, RigError } from "../../api/errors.js";
import { Item, type ItemSnapshot, type ItemUpdate, type Transition } from "../../api/gen/rigmesh/v1/queue.js";
import {
  type Address,
  checkHostId,
  checkId,
  checkSeatName,
  NODE_SENDER,
  splitTriple,
  triple,
} from "../../api/names.js";
import { checkSender } from "../../api/sender.js";
import { ITEM_STATES, isOpen } from "../../api/vocabulary.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { checkFiles, sameFiles } from "../attachments/files.js";
import { checkChange } from "../commits/change.js";
import type { Arrival } from "../hosts/records.js";
import { deferSnapshot } from "./attached.js";
import { checkResultJson } from "./change.js";
import { rowFromPeer } from "./create.js";
import { FoundItems, loadBatch } from "./find.js";
import {
  continues,
  hasStep,
  isAnswered,
  isGone,
  isUnsettled,
  lastTransition,
  loadItem,
  notesLength,
  REFUSED,
  successorOf,
} from "./item.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import { parseTime } from "./new-item.js";
import { COPY_CLOSED } from "./records.js";
import { COPY_URGENCY, type ItemRow, items } from "./tables.js";
import { toUpdate } from "./updates.js";

const OUT_OF_STEP = new RigError("state_conflict", "The copy lacks the step before this update.", "Send a snapshot.");

/** Whether the row follows an item on that host. One that the host refused shares no more than an id with any there. */
export function isCopyOn(row: ItemRow | undefined, host: string): row is ItemRow {
  return row?.host === host && row.closureReason !== REFUSED && !isGone(row);
}

/**
 * Whether the work has ended, or has gone to someone else, as far as the source knows. The item must then not be open.
 * A handoff on the item's host does not count: if that host has forgotten it, it may have lost the successor too.
 */
export function hasEnded(copy: ItemRow): boolean {
  return !isOpen(copy.state) && (copy.handedOffTo === null || successorOf(copy) !== undefined || isAnswered(copy));
}

/** Has the item's host close the item as its copy was closed. */
export function sendClosure(tx: Transaction, itemStore: ItemStore, copy: ItemRow): void {
  const closed: ItemRow = successorOf(copy)
    ? { ...copy, state: "canceled", closureReason: null, closureTarget: null, result: null }
    : isAnswered(copy)
      ? { ...copy, state: "done", closureReason: "no-follow-on" }
      : copy;
  itemStore.mesh.report(tx, copy.host, COPY_CLOSED, copy.id, toUpdate(closed, copy.history.length - 1));
}

export async function applyUpdates(
  tx: Transaction,
  itemStore: ItemStore,
  peerId: string,
  arrivals: Arrival<ItemUpdate>[],
): Promise<Array<RigError | undefined>> {
  const ids = arrivals.map(({ record }) => checkId(record.item?.qitemId ?? ""));
  const copies = await loadBatch(tx.db, ids);
  const changes: ItemChange[] = [];
  const answers = arrivals.map(({ record }) => {
    const { item = Item.create(), steps, index } = record;
    const before = copies.get(item.qitemId);
    if (!isCopyOn(before, peerId)) return OUT_OF_STEP;
    const { history } = before;
    if (hasStep(history, index + steps.length - 1, steps.at(-1))) return undefined;
    if (index !== history.length - 1 || !hasStep(history, index, steps[0])) return OUT_OF_STEP;
    // Only a snapshot can be put off until its files are here.
    if (bringsMore(before, record)) return OUT_OF_STEP;
    return attempt(() => {
      const change = follow(tx, before, item, history.concat(steps.slice(1)), record);
      copies.set(before.id, change.after);
      changes.push(change);
      return undefined;
    });
  });
  await itemStore.record(tx, changes);
  return answers;
}

export async function applySnapshots(
  tx: Transaction,
  itemStore: ItemStore,
  peerId: string,
  arrivals: Arrival<ItemSnapshot>[],
  { fetched = false } = {},
): Promise<Array<RigError | undefined>> {
  const ids = arrivals.map(({ record }) => checkId(record.item?.qitemId ?? ""));
  const copies = await FoundItems.load(tx.db, ids, loadBatch);
  const changes: ItemChange[] = [];
  const answers: Array<RigError | undefined> = [];
  const apply = (change: ItemChange): void => {
    copies.willChange(tx, change.after);
    changes.push(change);
  };
  for (const { record, seq } of arrivals) {
    const { item = Item.create(), transitions } = record;
    if (record.whole && !copies.get(item.qitemId))
      copies.willChange(tx, await remakeCopy(tx, itemStore, peerId, record, seq));
    const before = copies.get(item.qitemId);
    const isOld =
      before && continues(before.history, transitions) && (!record.rewind || continues(transitions, before.history));
    if (!isCopyOn(before, peerId) || isOld) {
      answers.push(undefined);
      continue;
    }
    const change = attempt(() => follow(tx, before, item, transitions, record));
    answers.push(change instanceof RigError ? change : undefined);
    if (change instanceof RigError) {
      // Nothing more will come of an item that has closed, so whoever waits for it must learn of it now.
      const note = `It is ${item.state.slice(0, 20)} on ${peerId}, but that cannot be stored here. ${change.message}`;
      if (!isOpen(item.state) && isUnsettled(before))
        apply(itemStore.automatic(tx, before, { verb: "reconcile", state: "failed", note }));
    } else if (hasEnded(before) && !continues(transitions, before.history) && isUnsettled(change.after)) {
      sendClosure(tx, itemStore, before);
    } else if (successorOf(before)) continue;
    else if (fetched || !bringsMore(before, record)) apply(change);
    else deferSnapshot(tx, itemStore, before, change.after.answerFiles ?? [], { record, seq });
  }
  await itemStore.record(tx, changes);
  return answers;
}

type Answer = Pick<ItemUpdate, "answerFiles" | "answerChange">;

/** Whether the answer has files or commits that must be fetched first. */
function bringsMore(copy: ItemRow, { answerFiles, answerChange }: Answer): boolean {
  if (answerChange && answerChange.commit !== copy.answerChange?.commit) return true;
  return answerFiles.length > 0 && !sameFiles(copy.answerFiles, answerFiles);
}

/** Stores a copy that this host has lost to a restore, or to being set up anew. */
async function remakeCopy(
  tx: Transaction,
  itemStore: ItemStore,
  peerId: string,
  { item = Item.create(), noNudge: quiet, transitions }: ItemSnapshot,
  seq: number,
): Promise<ItemRow> {
  const { seat, host = "" } = splitTriple(item.sourceSession);
  // A pool's home also has copies of the items that it has lent, whoever their source is.
  const hasMoved = transitions.some(({ verb }) => verb === "move");
  const isLent = hasMoved && itemStore.seats.layouts.of(item.destinationSession)?.hosts.includes(peerId);
  const source = checkSender({ seat, host }, isLent ? checkHostId(host) : itemStore.self);
  const row = rowFromPeer(tx, item, { source, host: peerId, quiet, seq });
  const copy = {
    ...row,
    follower: hasMoved ? host : null,
    urgency: COPY_URGENCY + row.urgency,
    updatedAt: parseTime("time", item.tsUpdated),
  };
  tx.insert(items, copy);

  // If it is the successor of an item that the restore has opened again, the work would have two owners.
  const predecessor = copy.chain.length > 0 ? await loadItem(tx.db, copy.chain.at(-1) ?? "") : undefined;
  const restored = predecessor && predecessor.seq < (itemStore.mesh.self.restoredAtSeq ?? 0);
  if (restored && predecessor.host === itemStore.self && isOpen(predecessor.state)) {
    const closureTarget = triple({ seat: copy.destination, host: peerId });
    const note = `It was handed off after the backup, as ${copy.id}.`;
    const { after } = itemStore.automatic(tx, predecessor, { verb: "handoff", closureTarget, note });
    await itemStore.record(tx, [{ before: predecessor, after: { ...after, successor: copy.id } }]);
  }
  return copy;
}

/** The change that gives a copy the state and history that its host reports. */
export function follow(tx: Transaction, copy: ItemRow, item: Item, history: Transition[], answer: Answer): ItemChange {
  const time = (text: string | undefined): number | null => (text === undefined ? null : parseTime("time", text));
  const state = oneOf("state", item.state, ITEM_STATES);
  checkResultJson(item.resultJson);
  const result = item.resultJson ?? null;
  const after: ItemRow = {
    ...copy,
    state,
    claimedBy: item.claimedBy === undefined ? null : checkSeatName(item.claimedBy),
    claimedAt: time(item.claimedAt),
    attempt: item.attempt,
    dueAt: time(item.closureRequiredAt),
    blockedOn: item.blockedOn ?? null,
    wakeAt: time(item.wakeAt),
    handedOffTo: item.handedOffTo ?? null,
    successor: null,
    closureReason: item.closureReason ?? null,
    closureTarget: item.closureTarget ?? null,
    result,
    answerFiles: checkFiles(answer.answerFiles),
    answerChange: checkChange(answer.answerChange),
    // The item's host may have found where the change begins.
    change:
      copy.change?.baseIsGuess && !answer.answerChange && item.change?.commit === copy.change.commit
        ? checkChange({ ...item.change, author: copy.change.author })
        : copy.change,
    history,
    size: copy.body.length + (result?.length ?? 0) + notesLength(history),
    updatedAt: time(item.tsUpdated) ?? tx.now,
    closedAt: isOpen(state) ? null : tx.now,
  };
  return { before: copy, after, noticeSender: noticeSenderOf(after) };
}

/** A peer can sign only for its own seats, so the notice of a change by anyone else comes from its node. */
function noticeSenderOf(copy: ItemRow): Address {
  const { seat, host } = splitTriple(lastTransition(copy)?.actorSession ?? "");
  return checkSender({ seat: host === copy.host ? seat : NODE_SENDER, host: copy.host }, copy.host);
}
