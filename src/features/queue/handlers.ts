import type { Caller } from "../../api/caller.js";
import { isDatabaseOutage, RigError, refusalOnly } from "../../api/errors.js";
import {
  type CreateItemRequest,
  type CreateItemResponse,
  type CreateOutcome,
  Item,
  type Progress,
} from "../../api/gen/rigmesh/v1/queue.js";
import { mintItemId } from "../../api/ids.js";
import { PoolRpc, QueueRpc } from "../../api/services.js";
import { isOpen } from "../../api/vocabulary.js";
import type { Log } from "../../base/log.js";
import { type Call, type Route, route } from "../../platform/grpc/route.js";
import { explain } from "../../platform/store/database.js";
import { MOST_ROWS_A_PAGE, pageThrough } from "../../platform/store/paging.js";
import type { Store } from "../../platform/store/store.js";
import { checkFiles, type StoredFile } from "../attachments/files.js";
import { otherHostsOf } from "../layouts/other-hosts.js";
import type { Branches } from "./branches.js";
import { moveAnswerCommits, moveCommits } from "./call-commits.js";
import { changeFrom } from "./change.js";
import { handoff } from "./handoff.js";
import { goneTo, isGone, itemNotFound } from "./item.js";
import { filterFrom, layoutsListed, newestItems } from "./list.js";
import type { Queue } from "./queue.js";
import type { ItemRow } from "./tables.js";

/** How long the cancellation of an item on another host waits for that host to confirm. */
const CANCEL_WAIT_MS = 2000;

/** A frozen host looks linked for some seconds, and a copy is shown without its word. */
const PROGRESS_WAIT_MS = 1000;

const NO_FIELDS = Item.create();

interface Dependencies {
  log: Log;
  store: Store;
  queue: Queue;
  branches: Branches;
  supervision: { progressOf(item: ItemRow): Promise<Progress | undefined> };
}

export function queueRoutes(parts: Dependencies): Route[] {
  const { store, queue, supervision } = parts;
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

  /** Only an item's own host knows what its seat is doing. */
  async function remoteProgress({ id, host, state, follower }: ItemRow, caller: Caller): Promise<Progress | undefined> {
    const { mesh, self } = itemStore;
    const mayAsk = caller.host === self || (caller.host === follower && caller.host !== host);
    if (!isOpen(state) || !mayAsk || mesh.findLink(host)?.state !== "up") return undefined;
    const asked = mesh.ask(host, QueueRpc.show, { id }, AbortSignal.timeout(PROGRESS_WAIT_MS));
    return (await asked.catch(() => undefined))?.progress;
  }

  /** A replica is nudged about items that are still at its pool's home, so an id that is unknown here is asked there. */
  async function findOrAsk<T>(id: string, call: Call, forward: (host: string) => Promise<T>): Promise<ItemRow | T> {
    const item = await queue.find(id);
    if (item && !isGone(item)) return item;
    const homes = item ? [item.host] : itemStore.seats.layouts.all().map(({ home }) => home);
    for (const host of new Set(call.peer ? [] : homes)) {
      if (itemStore.mesh.findLink(host)?.state !== "up") continue;
      const answer = await forward(host).catch(refusalOnly);
      if (!(answer instanceof RigError)) return answer;
    }
    if (item) return item;
    throw itemNotFound(id);
  }

  /** Brings a pool's item from its home for the replica that calls, unless it is here already or is not the pool's. */
  async function claimAtHome(id: string, { caller, signal }: Call, note?: string): Promise<ItemRow | undefined> {
    const { pool, home = "" } = queue.borrowing.poolOf(caller) ?? {};
    const known = await queue.find(id);
    if (known && (itemStore.decides(known) || known.destination !== pool)) return undefined;
    const [claimed] = await queue.borrowing.borrow(home, { pool, seat: caller.seat, id, note }, signal);
    if (claimed) return claimed;
    const message = `${id} has yet to arrive from ${home} with all that it carries.`;
    throw new RigError("qitem_not_claimable", message, "Try again, or take the next with `rig queue next`.");
  }

  function create(request: CreateItemRequest, call: Call): Promise<CreateItemResponse> {
    if (!request.change) return queue.create(request, call.caller);
    return moveCommits(parts, undefined, request.change, call).then((change) =>
      queue.create({ ...request, change }, call.caller),
    );
  }

  function outcomeOf(settled: PromiseSettledResult<CreateItemResponse>, idsOnly: boolean): CreateOutcome {
    if (settled.status === "fulfilled") {
      const created = settled.value;
      if (idsOnly) created.item = { ...NO_FIELDS, qitemId: created.item?.qitemId ?? "" };
      return { created };
    }
    const error = explain(settled.reason);
    // The client repeats the whole call through an outage.
    if (error instanceof RigError && isDatabaseOutage(error)) throw error;
    if (!(error instanceof RigError)) parts.log.error({ err: error }, "a create broke");
    return { failure: JSON.stringify(RigError.from(error)) };
  }

  return [
    route(QueueRpc.create, create),
    route(QueueRpc.createMany, async ({ items, idsOnly }, call) => {
      if (items.length > MOST_ROWS_A_PAGE) {
        const message = `One call can create at most ${MOST_ROWS_A_PAGE} items.`;
        throw new RigError("limit_exceeded", message, "Send them in several calls.", { limit: MOST_ROWS_A_PAGE });
      }
      const pending: Array<Promise<CreateItemResponse>> = [];
      for (const request of items) {
        pending.push(create(request, call));
        // It is stored only once its commits are here, and the next must not pass it.
        if (request.change) await Promise.allSettled(pending);
      }
      return { outcomes: (await Promise.allSettled(pending)).map((settled) => outcomeOf(settled, idsOnly)) };
    }),
    route(QueueRpc.list, async (request, call) => {
      const filter = filterFrom(request, call.caller, itemStore, store.clock.now());
      const { entries, next } = await pageThrough(
        [(before, limit) => newestItems(store.db, filter, before, limit)],
        request,
      );
      const rest = otherHostsOf(layoutsListed(request, call.caller, itemStore), itemStore.self);
      return { items: entries.map(present), next, rest };
    }),
    route(QueueRpc.show, async ({ id }, call, forward) => {
      const { caller } = call;
      const item = await findOrAsk(id, call, forward);
      if ("qitemId" in item) return item;
      const progress = (await remoteProgress(item, caller)) ?? (await supervision.progressOf(item));
      const shown = Object.assign(present(item), { progress });
      if (shown.change)
        shown.change.repository = (await commits.refsTo(shown.change.commit)).find(
          (ref) => ref.item === id,
        )?.repository;
      return shown;
    }),
    route(QueueRpc.transitions, async ({ id }, call, forward) => {
      const item = await findOrAsk(id, call, forward);
      return "transitions" in item ? item : { transitions: item.history };
    }),
    route(QueueRpc.change, async (request, call, forward) => {
      const takes = ["claim", "done", "block"].includes(request.verb) || (request.state ?? "canceled") !== "canceled";
      if (takes && request.attempt === undefined && queue.borrowing.poolOf(call.caller)) {
        const isClaim = changeFrom(request).verb === "claim";
        const claimed = await claimAtHome(request.id, call, isClaim ? request.note : undefined);
        if (claimed && isClaim) return present(claimed);
      }
      if (request.files.length > 0) request.files = await moveFiles(request.id, request.files, call);
      if (request.change && request.verb === "done")
        request.change = await moveAnswerCommits(parts, request, request.change, call);
      const { item, elsewhere } = await queue.change(request, call.caller, call.pipe);
      if (!elsewhere) return present(item);
      const isRival = request.verb === "claim" && (call.peer || item.state === "in-progress");
      if (item.follower && (isRival || item.host === call.peer?.id)) throw goneTo(item);
      if (request.state !== "canceled" || call.peer) return forward(item.host);
      return present(await queue.cancelRemote(item.id, call.caller, CANCEL_WAIT_MS, { note: request.note }));
    }),
    route(QueueRpc.next, async ({ count, waitMs }, call) => ({
      items: (await queue.next(call.caller, count, waitMs, call.signal)).map(present),
    })),
    route(PoolRpc.borrow, async (request, { caller, signal }) => ({
      ids: await queue.lending.lend(request, caller.host, signal),
    })),
    route(PoolRpc.report, (request, { caller }) => {
      itemStore.remoteReplicas.report(request, caller.host, store.clock.now());
      return {};
    }),
    route(QueueRpc.handoff, async (given, call, forward) => {
      const request = { ...given, successorId: given.successorId || mintItemId() };
      if (request.attempt === undefined && queue.borrowing.poolOf(call.caller)) await claimAtHome(request.id, call);
      if (request.files.length > 0) request.files = await moveFiles(request.id, request.files, call);
      if (request.change) request.change = await moveCommits(parts, request.id, request.change, call);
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
