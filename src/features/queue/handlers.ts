import { mintItemId } from "../../api/ids.js";
import { QueueRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import { pageThrough } from "../../platform/store/paging.js";
import type { Store } from "../../platform/store/store.js";
import { handoff } from "./handoff.js";
import { toItem } from "./item.js";
import { filterFrom, newestItems } from "./list.js";
import type { Queue } from "./queue.js";

/** How long the cancellation of an item on another host waits for that host to confirm. */
const CANCEL_WAIT_MS = 2000;

export function queueRoutes({ store, queue }: { store: Store; queue: Queue }): Route[] {
  const { itemStore } = queue;
  return [
    route(QueueRpc.create, (request, call) => queue.create(request, call.caller)),
    route(QueueRpc.list, async (request, call) => {
      const filter = filterFrom(request, call.caller, itemStore, store.clock.now());
      const { entries, next } = await pageThrough(
        [(before, limit) => newestItems(store.db, filter, before, limit)],
        request,
      );
      return { items: entries.map(toItem), next };
    }),
    route(QueueRpc.show, async ({ id }) => toItem(await queue.require(id))),
    route(QueueRpc.transitions, async ({ id }) => ({ transitions: (await queue.require(id)).history })),
    route(QueueRpc.change, async (request, call, forward) => {
      const { item, elsewhere } = await queue.change(request, call.caller);
      if (!elsewhere) return toItem(item);
      if (request.state !== "canceled" || call.peer) return forward(item.host);
      return toItem(await queue.cancelRemote(item.id, call.caller, CANCEL_WAIT_MS, { note: request.note }));
    }),
    route(QueueRpc.next, async ({ count, waitMs }, call) => ({
      items: (await queue.next(call.caller, count, waitMs, call.signal)).map(toItem),
    })),
    route(QueueRpc.handoff, async (given, call, forward) => {
      const request = { ...given, successorId: given.successorId || mintItemId() };
      const item = await queue.require(request.id);
      if (!itemStore.decides(item)) {
        // The target is as the caller's host sees it: a bare name means a seat here, and an alias is ours alone.
        return forward(item.host, { ...request, to: itemStore.mesh.locate(request.to, "refused") });
      }
      const { closed, created, queued } = await handoff(store, itemStore, request, call.caller);
      return { closed: toItem(closed), created: toItem(created), queued };
    }),
  ];
}
