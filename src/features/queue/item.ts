import { RigError } from "../../api/errors.js";
import type { Attachment } from "../../api/gen/rigmesh/v1/attachments.js";
import type { Item, Transition } from "../../api/gen/rigmesh/v1/queue.js";
import { type Address, triple } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import { isOpen, PRIORITIES, type Priority } from "../../api/vocabulary.js";
import { indexBy } from "../../base/collections.js";
import { stringifyJson } from "../../base/json.js";
import { anyOf, type Database } from "../../platform/store/database.js";
import { preparedRows } from "../../platform/store/whole-rows.js";
import type { StoredFile } from "../attachments/files.js";
import { itemRef, type StoredChange } from "../commits/change.js";
import { COPY_URGENCY, type ItemRow, items } from "./tables.js";

/** The closure reason of a copy whose host would not take the item. */
export const REFUSED = "refused";
/** The closure reason of a copy whose host no longer has the item. */
export const LOST = "lost";

/** The closure reason of what is left of an item that has gone to another host, if no copy follows it. */
export const MOVED = "moved";

/** The blocker of a pool's item on a host that was restored, until it is known that no other host has taken it. */
export const AFTER_RESTORE = "word from the rig's other hosts";

/** The blocker of an item that the loop guard holds. */
export const LOOP_GUARD = "external:loop guard";

/** The blocker of an item that waits for `after` or `notBefore`. It is no id, so no caller can give it. */
export const ITS_TURN = "its turn";

/** The blocker of an item that was to come after one whose end only a removed host could report. */
export const REMOVED_HOST = "a removed host";

export function isWaiting(item: ItemRow): boolean {
  return item.blockedOn === ITS_TURN;
}

/** Also true if it has left its wait without being let go, as when it is handed off or its host is removed. */
export function turnIsAhead({ turn, history }: ItemRow): boolean {
  return turn !== null && history.every(({ state }) => state !== "pending" && state !== "in-progress");
}

/** When the clock alone may next change anything for an item that waits its turn. */
export function nextLook({ turn, expiresAt }: ItemRow, now: number): number | null {
  const ahead = [turn?.notBefore ?? 0, expiresAt ?? 0].filter((time) => time > now);
  return ahead.length > 0 ? Math.min(...ahead) : null;
}

export function priorityOf(item: ItemRow): Priority {
  return PRIORITIES[item.urgency % COPY_URGENCY] ?? "routine";
}

export function sourceOf(item: ItemRow): Address {
  return { seat: item.sourceSeat, host: item.sourceHost };
}

export function ownerOf(item: ItemRow): Address {
  return { seat: item.claimedBy ?? item.destination, host: item.host };
}

export function followerOf(item: ItemRow): string {
  return item.follower ?? item.sourceHost;
}

/** The host that `self` tells of this row's changes. A copy passes them on if the item's host does not. */
export function reportsTo(item: ItemRow, self: string): string | undefined {
  const follower = followerOf(item);
  return follower === self || follower === item.host || isGone(item) ? undefined : follower;
}

export function isGone(item: ItemRow): boolean {
  return item.closureReason === MOVED;
}

/** When the item last changed hosts, or 0. */
export function movedAt({ history }: ItemRow): number {
  const move = history.findLast(({ verb }) => verb === "move");
  return move ? Date.parse(move.ts) : 0;
}

export function isTakeable(item: ItemRow | undefined, self: string): boolean {
  return item?.state === "pending" && item.host === self && !item.fetching;
}

export function notesLength(history: Transition[]): number {
  return history.reduce((sum, { note }) => sum + (note?.length ?? 0), 0);
}

export function lastTransition(item: ItemRow): Transition | undefined {
  return item.history.at(-1);
}

/** The verbs by which an item that was handed off learns how its successor ended. */
export const OUTCOME_VERBS = { answered: "answered", unanswered: "unanswered" } as const;

/** Whether the work was done, by its owner or by a successor, so that `result` is its answer. */
export function isAnswered(item: ItemRow): boolean {
  return (
    (item.state === "done" && item.closureReason === "no-follow-on") ||
    lastTransition(item)?.verb === OUTCOME_VERBS.answered
  );
}

/** Whether the item was handed off, and the work is still going on elsewhere. */
export function isPassedOn(item: ItemRow): boolean {
  return item.handedOffTo !== null && lastTransition(item)?.verb === "handoff";
}

/** Whether that is so of a task's item, whose run cannot go on without the outcome. */
export function awaitsSuccessor(item: ItemRow): boolean {
  return item.taskId !== null && isPassedOn(item);
}

/** Whether anything more is expected of the item: it is open, or its outcome has yet to come back from a successor. */
export function isUnsettled(item: ItemRow): boolean {
  return isOpen(item.state) || awaitsSuccessor(item);
}

/** The item that this host handed this one off to, unless the work has come back. */
export function successorOf(item: ItemRow): string | undefined {
  return (item.handedOffTo !== null && item.successor) || undefined;
}

/** Whether `history` has this step at `index`. A counter would not do, because a restore rewinds it. */
export function hasStep(history: Transition[], index: number, step: Transition | undefined): boolean {
  return step !== undefined && history[index]?.ts === step.ts && history[index].verb === step.verb;
}

/** Whether `history` begins with all the steps of `prefix`. */
export function continues(history: Transition[], prefix: Transition[]): boolean {
  return hasStep(history, prefix.length - 1, prefix.at(-1));
}

/** Those that came with it, and then those of its answer, which replace any of the same name. */
export function filesOf({ files, answerFiles }: ItemRow): StoredFile[] | null {
  if (!files || !answerFiles) return files ?? answerFiles;
  return [...files.filter(({ name }) => !answerFiles.some((file) => file.name === name)), ...answerFiles];
}

/** That of its answer, or else the one that came with it. */
export function changeOf({ change, answerChange }: ItemRow): StoredChange | null {
  return answerChange ?? change;
}

/** Callers are given `ItemStore.present` instead, which knows where the attachments are. */
export function toItem(row: ItemRow, attachments: Attachment[] = []): Item {
  const change = changeOf(row);
  return {
    qitemId: row.id,
    tsCreated: isoTime(row.createdAt),
    tsUpdated: isoTime(row.updatedAt),
    sourceSession: triple(sourceOf(row)),
    destinationSession: row.destination,
    state: row.state,
    priority: priorityOf(row),
    tier: row.tier ?? undefined,
    tags: row.tags,
    summary: row.summary ?? undefined,
    body: row.body,
    resultJson: row.result ?? undefined,
    blockedOn: row.blockedOn ?? undefined,
    handedOffTo: row.handedOffTo ?? undefined,
    handedOffFrom: row.chain.at(-1),
    chainOfRecord: row.chain,
    closureReason: row.closureReason ?? undefined,
    closureTarget: row.closureTarget ?? undefined,
    closureRequiredAt: isoTime(row.dueAt),
    claimedAt: isoTime(row.claimedAt),
    expiresAt: isoTime(row.expiresAt),
    after: row.turn?.after ?? [],
    notBefore: isoTime(row.turn?.notBefore ?? null),
    wakeAt: isWaiting(row) ? undefined : isoTime(row.wakeAt),
    host: row.host,
    claimedBy: row.claimedBy ?? undefined,
    attempt: row.attempt,
    taskId: row.taskId ?? undefined,
    attachments,
    change: change ? { ref: itemRef(row.id), ...change } : undefined,
    resultSchemaJson: row.resultSchema ? stringifyJson(row.resultSchema) : undefined,
  };
}

export function itemNotFound(id: string): RigError {
  return new RigError(
    "qitem_not_found",
    `There is no item ${id} on this host.`,
    "See `rig queue list -a -A`, or add --host for the host that has it.",
  );
}

/** For a claim on an item that has left for another host. */
export function goneTo({ id, state, claimedBy, destination, host }: ItemRow): RigError {
  const message = `${id} is ${state}, and has gone to ${triple({ seat: claimedBy ?? destination, host })}.`;
  return new RigError("qitem_not_claimable", message, "Take the next with `rig queue next`.", { state });
}

const byIds = preparedRows(items, { where: anyOf(items.id, "ids") });

export async function loadItems(db: Database, ids: string[]): Promise<Map<string, ItemRow>> {
  return indexBy(ids.length === 0 ? [] : await byIds(db).execute({ ids }), (item) => item.id);
}

export async function loadItem(db: Database, id: string): Promise<ItemRow | undefined> {
  return (await loadItems(db, [id])).get(id);
}
