import { attempt, RigError } from "../../api/errors.js";
import type { Change } from "../../api/gen/rigmesh/v1/commits.js";
import { triple } from "../../api/names.js";
import { needsManage } from "../../api/remote.js";
import type { Call } from "../../platform/grpc/route.js";
import type { Store } from "../../platform/store/store.js";
import { checkChange } from "../commits/change.js";
import type { Branches } from "./branches.js";
import type { Queue } from "./queue.js";
import { transition } from "./transitions.js";

interface Dependencies {
  store: Store;
  queue: Queue;
  branches: Branches;
}

/** Brings a call's commits to the host of the item `id`, or of a new one, and resolves to the change as it is stored. */
export async function moveCommits(
  { queue, branches }: Dependencies,
  id: string | undefined,
  given: Change,
  { caller, peer, signal }: Call,
): Promise<Change> {
  const { itemStore } = queue;
  const change = { ...given, ...checkChange(given), author: triple(caller) };
  const { commit } = change;
  const item = id === undefined ? undefined : await queue.require(id);
  if (peer && !peer.manage) throw needsManage(itemStore.self, peer.id);
  if (item && peer) await branches.bringAnywhere(item, item.destination, { commit, from: peer.id }, signal);
  await itemStore.commits.checkTaken(commit);
  if (item && !peer && !itemStore.decides(item)) await itemStore.commits.lendForCall(commit, item.host);
  return change;
}

/** The same for an answer. A source on this host is told in the commit that closes the item, so it gets them now. */
export async function moveAnswerCommits(
  parts: Dependencies,
  request: { id: string; attempt?: number | undefined },
  given: Change,
  call: Call,
): Promise<Change> {
  const { store, queue, branches } = parts;
  const { itemStore } = queue;
  const change = await moveCommits(parts, request.id, given, call);
  const item = await queue.require(request.id);
  const done = { verb: "done", attempt: request.attempt } as const;
  // An answer that is about to be refused must move no ref.
  const outcome = attempt(() => transition(item, done, itemStore.actor(call.caller), store.clock.now()));
  if (itemStore.decides(item) && !(outcome instanceof RigError))
    await branches.bringAnswer(item, change.commit, itemStore.self, call.signal);
  return change;
}
