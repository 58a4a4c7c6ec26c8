import type { Caller } from "../../api/caller.js";
import type { HandoffRequest } from "../../api/gen/rigmesh/v1/queue.js";
import { type Address, checkId, OPERATOR, triple } from "../../api/names.js";
import { notRelayed } from "../../api/remote.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { checkItemSeen, checkNote } from "./change.js";
import { writeAndAwaitHost } from "./create.js";
import { changeOf, filesOf, itemNotFound, loadItems, priorityOf } from "./item.js";
import type { ItemStore } from "./item-store.js";
import { idReuse, newItem } from "./new-item.js";
import { checkMayFinish } from "./still-asked.js";
import type { ItemRow } from "./tables.js";
import { transition } from "./transitions.js";
import { turnPassedOn } from "./turn-left.js";

interface HandoffResult {
  closed: ItemRow;
  created: ItemRow;
}

/** Closes an item and makes its successor in one commit, so the work is never unowned or owned twice. */
export async function handoff(
  store: Store,
  itemStore: ItemStore,
  request: HandoffRequest,
  caller: Caller,
): Promise<HandoffResult & { queued: boolean }> {
  const to = itemStore.mesh.locate(request.to, "refused");
  if (caller.host !== itemStore.self && to.host !== itemStore.self && to.host !== caller.host)
    throw notRelayed(itemStore.self, to.host);
  checkNote(request.note);
  if (caller.inSeat) itemStore.messages.guard.resetChain(caller.seat);
  return writeAndAwaitHost(
    store,
    itemStore,
    { id: checkId(request.successorId), host: to.host, waitMs: request.waitMs },
    () => store.write((tx) => handOff(tx, itemStore, request, to, caller)),
  );
}

/** The same inside a transaction, with no wait for the other host. */
export async function handOff(
  tx: Transaction,
  itemStore: ItemStore,
  request: HandoffRequest,
  to: Address,
  caller: Caller,
): Promise<HandoffResult> {
  const { id, successorId, note, attempt } = request;
  const stored = await loadItems(tx.db, [id, successorId]);
  const [before, earlier] = [stored.get(id), stored.get(successorId)];
  if (!before) throw itemNotFound(id);
  if (earlier?.chain.at(-1) === id) return { closed: before, created: earlier };
  if (earlier) throw idReuse(successorId);
  checkItemSeen(caller, before, itemStore);

  const closureTarget = to.host === itemStore.self ? to.seat : triple(to);
  const state = request.complete ? "done" : "handed-off";
  const closed = transition(
    before,
    { verb: "handoff", state, closureTarget, note, attempt },
    itemStore.actor(caller),
    tx.now,
  );
  await checkMayFinish(tx, itemStore, before, caller);
  const created = newItem(
    {
      id: successorId,
      // A source must be on this host, so a handoff by a peer's operator is made in our operator's name.
      source: caller.host === itemStore.self ? caller : { seat: OPERATOR, host: itemStore.self },
      to,
      body: request.body ?? before.body,
      summary: request.summary ?? before.summary ?? undefined,
      priority: priorityOf(before),
      tier: before.tier ?? undefined,
      tags: before.tags,
      files: request.files.length > 0 ? request.files : filesOf(before),
      change: request.change ?? changeOf(before),
      chain: [...before.chain, id],
      hops: itemStore.isAgent(caller) ? (before.hops ?? 0) + 1 : undefined,
      taskId: before.taskId ?? undefined,
      resultSchema: before.resultSchema,
      quiet: false,
      ...(await turnPassedOn(tx, itemStore, before)),
    },
    tx.seq(),
    tx.now,
  );
  itemStore.checkDestination(created);
  await itemStore.record(tx, [
    { before, after: { ...closed, successor: created.id } },
    { before: undefined, after: created },
  ]);
  return { closed, created };
}
