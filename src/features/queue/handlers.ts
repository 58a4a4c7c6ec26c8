import type { Caller } from "../../api/caller.js";
import type { Change } from "../../api/gen/rigmesh/v1/commits.js";
import type { Progress } from "../../api/gen/rigmesh/v1/queue.js";
import { mintItemId } from "../../api/ids.js";
import { triple } from "../../api/names.js";
import { needsManage } from "../../api/remote.js";
import { decode, encode, pathOf } from "../../api/rpc.js";
import { QueueRpc } from "../../api/services.js";
import { isOpen } from "../../api/vocabulary.js";
import { type Call, type Route, route } from "../../platform/grpc/route.js";
import { pageThrough } from "../../platform/store/paging.js";
import type { Store } from "../../platform/store/store.js";
import { checkFiles, type StoredFile } from "../attachments/files.js";
import { checkChange } from "../commits/change.js";
import type { Branches } from "./branches.js";
import { changeFrom } from "./change.js";
import { handoff } from "./handoff.js";
import { filterFrom, newestItems } from "./list.js";
import type { Queue } from "./queue.js";
import type { ItemRow } from "./tables.js";
import { transition } from "./transitions.js";

/** How long the cancellation of an item on another host waits for that host to confirm. */
const CANCEL_WAIT_MS = 2000;

/** A frozen host looks linked for some seconds, and a copy is shown without its word. */
const PROGRESS_WAIT_MS = 1000;

interface Dependencies {
  store: Store;
  queue: Queue;
  branches: Branches;
  supervision: { progressOf(item: ItemRow): Promise<Progress | undefined> };
}

export function queueRoutes({ store, queue, branches, supervision }: Dependencies): Route[] {
  const { itemStore } = queue;
  const { present, attachments, commits } = itemStore;

  /** Brings a call's files to the host that carries it out, and resolves to them as they are stored. */
  async function moveFiles(id: string, given: StoredFile[], { peer, signal }: Call): Promise<StoredFile[]> {
    const files = checkFiles(given) ?? [];
    const item = await queue.require(id);
    if (peer) await attachments.pull(files, peer, signal);
    else if (!itemStore.decides(item)) await attachments.lend(files, item.host);
    attachments.checkTaken(files);
    return files;
  }

  /** The same for its commits. For a new item that host is this one. */
  async function moveCommits(id: string | undefined, given: Change, { caller, peer, signal }: Call): Promise<Change> {
    const change = { ...given, ...checkChange(given), author: triple(caller) };
    const item = id === undefined ? undefined : await queue.require(id);
    if (peer && !peer.manage) throw needsManage(itemStore.self, peer.id);
    if (item && peer)
      await branches.bringAnywhere(item, item.destination, { commit: change.commit, from: peer.id }, signal);
    await commits.checkTaken(change.commit);
    if (item && !peer && !itemStore.decides(item)) await commits.lendForCall(change.commit, item.host);
    return change;
  }

  /** Only an item's own host knows what its seat is doing. */
  async function remoteProgress({ id, host, state }: ItemRow, caller: Caller): Promise<Progress | undefined> {
    const { mesh, self } = itemStore;
    if (!isOpen(state) || caller.host !== self || mesh.findLink(host)?.state !== "up") return undefined;
    const { requestType, responseType } = QueueRpc.show;
    const header = { source: triple(caller) };
    const invocation = { path: pathOf(QueueRpc.show), header, request: encode(requestType, { id }) };
    const answer = await mesh.call(host, invocation, AbortSignal.timeout(PROGRESS_WAIT_MS)).catch(() => undefined);
    return answer && decode(responseType, answer).progress;
  }

  return [
    route(QueueRpc.create, async (request, call) => {
      if (request.change) request.change = await moveCommits(undefined, request.change, call);
      return queue.create(request, call.caller);
    }),
    route(QueueRpc.list, async (request, call) => {
      const filter = filterFrom(request, call.caller, itemStore, store.clock.now());
      const { entries, next } = await pageThrough(
        [(before, limit) => newestItems(store.db, filter, before, limit)],
        request,
      );
      return { items: entries.map(present), next };
    }),
    route(QueueRpc.show, async ({ id }, { caller }) => {
      const item = await queue.require(id);
      const progress = (await remoteProgress(item, caller)) ?? (await supervision.progressOf(item));
      const shown = Object.assign(present(item), { progress });
      if (shown.change)
        shown.change.repository = (await commits.refsTo(shown.change.commit)).find(
          (ref) => ref.item === id,
        )?.repository;
      return shown;
    }),
    route(QueueRpc.transitions, async ({ id }) => ({ transitions: (await queue.require(id)).history })),
    route(QueueRpc.change, async (request, call, forward) => {
      if (request.files.length > 0) request.files = await moveFiles(request.id, request.files, call);
      if (request.change) {
        request.change = await moveCommits(request.id, request.change, call);
        const before = await queue.require(request.id);
        if (itemStore.decides(before)) {
          // An answer that will be refused must move no ref.
          transition(before, changeFrom(request), itemStore.actor(call.caller), store.clock.now());
          await branches.bringAnswer(before, request.change.commit, itemStore.self, call.signal);
        }
      }
      const { item, elsewhere } = await queue.change(request, call.caller);
      if (!elsewhere) return present(item);
      if (request.state !== "canceled" || call.peer) return forward(item.host);
      return present(await queue.cancelRemote(item.id, call.caller, CANCEL_WAIT_MS, { note: request.note }));
    }),
    route(QueueRpc.next, async ({ count, waitMs }, call) => ({
      items: (await queue.next(call.caller, count, waitMs, call.signal)).map(present),
    })),
    route(QueueRpc.handoff, async (given, call, forward) => {
      const request = { ...given, successorId: given.successorId || mintItemId() };
      if (request.files.length > 0) request.files = await moveFiles(request.id, request.files, call);
      if (request.change) request.change = await moveCommits(request.id, request.change, call);
      const item = await queue.require(request.id);
      if (!itemStore.decides(item)) {
        // The target is as the caller's host sees it: a bare name means a seat here, and an alias is ours alone.
        return forward(item.host, { ...request, to: itemStore.mesh.locate(request.to, "refused") });
      }
      const { closed, created, queued } = await handoff(store, itemStore, request, call.caller);
      return { closed: present(closed), created: present(created), queued };
    }),
  ];
}
