import { OutboxRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import { pageThrough } from "../../platform/store/paging.js";
import type { Store } from "../../platform/store/store.js";
import type { Messages } from "../messages/messages.js";
import { describeOffer, itemsInTransit } from "../queue/in-transit.js";
import type { Queue } from "../queue/queue.js";

interface Dependencies {
  store: Store;
  messages: Messages;
  queue: Queue;
}

export function outboxRoutes({ store, messages, queue }: Dependencies): Route[] {
  const { itemStore } = queue;
  const { mailbox } = messages;
  return [
    route(OutboxRpc.list, (request) =>
      pageThrough([(after, limit) => mailbox.undelivered(after, limit), itemsInTransit(store.db, itemStore)], request),
    ),
    route(OutboxRpc.cancel, async ({ id, waitMs }, call) => {
      const item = id.includes("@") ? undefined : await queue.find(id);
      if (item && !itemStore.decides(item))
        return describeOffer(itemStore, await queue.cancelRemote(id, call.caller, waitMs, { undoHandoff: true }));
      return mailbox.describe(await messages.cancel(id, call.caller, waitMs));
    }),
    route(OutboxRpc.release, async ({ id }, call) => ({ count: await messages.release(id, call.caller) })),
  ];
}
