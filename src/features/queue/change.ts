import type { Caller } from "../../api/caller.js";
import { milliseconds } from "../../api/client/duration.js";
import { checkNesting } from "../../api/data.js";
import { attempt, messageOf, oneOf, RigError, refusalOnly } from "../../api/errors.js";
import type { ChangeItemRequest } from "../../api/gen/rigmesh/v1/queue.js";
import { checkSize, LIMITS, tooLarge } from "../../api/limits.js";
import { checkId } from "../../api/names.js";
import { checkSeen } from "../../api/seen.js";
import { CHANGE_VERBS, ITEM_STATES, isOpen } from "../../api/vocabulary.js";
import { NotReady } from "../../base/not-ready.js";
import type { Pipe } from "../../platform/grpc/route.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { checkChange } from "../commits/change.js";
import { checkNoCycle, namesAnItem } from "./awaited.js";
import { loadBatch } from "./find.js";
import { isAnswered, itemNotFound, loadItem, notesLength } from "./item.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import { checkAnswered, isQuestion } from "./questions.js";
import { checkResult } from "./schemas.js";
import { checkMayFinish } from "./still-asked.js";
import type { ItemRow } from "./tables.js";
import { type Change, transition } from "./transitions.js";

export interface ChangeOrder {
  id: string;
  change: Change;
  caller: Caller;
  /** The stream on which the caller is answered with the item. */
  pipe?: Pipe | undefined;
}

/** `elsewhere` marks a copy, returned unchanged: the change is for its host to make. */
export interface Changed {
  item: ItemRow;
  elsewhere: boolean;
}

export function checkNote(note: string | undefined): void {
  checkSize("note", note, LIMITS.noteBytes);
}

export function checkResultJson(json: string | undefined): void {
  if (json === undefined) return;
  checkSize("result", json);
  checkNesting("result", json);
  try {
    JSON.parse(json);
  } catch (error) {
    throw new RigError(
      "invalid_argument",
      `The result is not JSON (${messageOf(error)}).`,
      `Quote plain text, as in --result '"all done"'.`,
    );
  }
}

export function changeFrom(request: ChangeItemRequest): Change {
  checkId(request.id);
  checkNote(request.note);
  checkResultJson(request.resultJson);
  checkSize("blocker", request.blockedOn, LIMITS.referenceBytes);
  checkSize("closure target", request.closureTarget, LIMITS.referenceBytes);
  if ((request.files.length > 0 || request.change) && request.verb !== "done")
    throw new RigError(
      "invalid_argument",
      "Only `done` sends files or commits back.",
      "Use `rig queue done ID --attach PATH`.",
    );
  // A blocker implies the state `blocked`.
  const state = request.state ?? (request.blockedOn === undefined ? undefined : "blocked");
  return {
    closureReason: request.closureReason,
    closureTarget: request.closureTarget,
    blockedOn: request.blockedOn,
    note: request.note,
    reopen: request.reopen,
    resultJson: request.resultJson,
    attempt: request.attempt,
    files: request.files,
    change: checkChange(request.change),
    wakeAfterMs: request.wakeAfter === undefined ? undefined : milliseconds(request.wakeAfter, "duration"),
    verb: oneOf("queue verb", request.verb, CHANGE_VERBS),
    state: state === undefined ? undefined : oneOf("state", state, ITEM_STATES),
  };
}

/** A copy may be behind what the caller read from the item's own host, which is no change. */
export function checkItemSeen(caller: Caller, item: ItemRow, itemStore: ItemStore): void {
  if (!caller.seen) return;
  const steps = item.history.length;
  if (itemStore.decides(item) || steps > Number(caller.seen.version)) checkSeen(caller, item.id, String(steps));
}

/** Applies changes in order. Of two claims on one item, the first wins. */
export async function changeItems(
  tx: Transaction,
  itemStore: ItemStore,
  orders: ChangeOrder[],
): Promise<Array<Changed | RigError>> {
  // A small call has a large answer. Those of a client that is behind wait here, before they have read anything.
  for (const { pipe } of orders) {
    const drained = pipe?.drained();
    if (drained) throw new NotReady(drained);
  }
  const current = await loadBatch(
    tx.db,
    orders.map(({ id }) => id),
  );
  const changes: ItemChange[] = [];
  const apply = async ({ id, change, caller }: ChangeOrder): Promise<Changed> => {
    const before = current.get(id);
    if (!before) throw itemNotFound(id);
    checkItemSeen(caller, before, itemStore);
    if (!itemStore.decides(before)) return { item: before, elsewhere: true };
    // The history is stored, read and sent as one value.
    if (change.note && notesLength(before.history) + change.note.length > LIMITS.bodyBytes) {
      throw tooLarge("sum of this item's notes", LIMITS.bodyBytes);
    }
    const after = transition(before, change, itemStore.actor(caller), tx.now);
    if (after.state === "done") await checkMayFinish(tx, itemStore, before, caller);
    checkAnswered(before, after, change, caller);
    if (caller.operator && isQuestion(before) && !isQuestion(after)) await itemStore.seats.requireOperator(caller);
    if (after.state === "blocked" && change.blockedOn !== undefined)
      await checkBlocker(tx, id, change.blockedOn, current);
    if (isAnswered(after)) checkResult(after, () => itemStore.wholeResult(after), itemStore.member(after.destination));
    current.set(id, after);
    changes.push({ before, after });
    return { item: after, elsewhere: false };
  };
  const results: Array<Changed | RigError> = [];
  for (const order of orders) {
    try {
      results.push(await apply(order));
    } catch (thrown) {
      results.push(refusalOnly(thrown));
    }
  }
  await itemStore.record(tx, changes);
  return results;
}

/** An item may wait only for something that can end: never for a closed item, nor in a circle. */
async function checkBlocker(
  tx: Transaction,
  id: string,
  blocker: string,
  current: Map<string, ItemRow>,
): Promise<void> {
  if (!namesAnItem(blocker)) return;
  const hint = "Give the id of an open item that this host knows, human@host, or external:TEXT.";
  const valid = !(attempt(() => checkId(blocker)) instanceof RigError);
  const item = current.get(blocker) ?? (valid ? await loadItem(tx.db, blocker) : undefined);
  if (!item) throw new RigError("qitem_not_found", `There is no item ${JSON.stringify(blocker)} to wait for.`, hint);
  if (!isOpen(item.state)) {
    const message = `${blocker} is already ${item.state}, so there is nothing to wait for.`;
    throw new RigError("qitem_already_terminal", message, hint);
  }
  await checkNoCycle(tx.db, id, [blocker], current);
}
