import { readEvents } from "../../api/client/events.js";
import type { QueueItem } from "../../api/client/items.js";
import type { NodeClient } from "../../api/client/node-client.js";
import { type RigError, refusalOnly } from "../../api/errors.js";
import { EventRpc } from "../../api/services.js";
import { queue } from "../../api/verbs/queue.js";
import { ITEM_STATES, isOpen } from "../../api/vocabulary.js";
import { canceled } from "../../platform/grpc/multiplexer.js";
import { BulkCreates } from "../core/bulk-creates.js";
import type { Method, Options } from "./methods.js";

export type ItemRequest = Parameters<Method<typeof queue.create>>[0];
export type Created = Awaited<ReturnType<typeof queue.create.perform>>;

export interface QueueHelpers {
  /** Creates them in order. One that is refused has its error in its place, and does not stop the others. */
  createMany(items: Iterable<ItemRequest> | AsyncIterable<ItemRequest>): Promise<Array<Created | RigError>>;
  /** Resolves to the item once it has closed, in whatever state. It waits through restarts of the node. */
  closed(id: string, options?: Options): Promise<QueueItem>;
}

/** Enough to keep the node's commits full, and few enough to bound the memory on both sides. */
const CREATES_IN_FLIGHT = 2000;
const CLOSINGS = ITEM_STATES.filter((state) => !isOpen(state)).map((state) => `queue.${state}`);

export function queueHelpers(client: NodeClient): QueueHelpers {
  return {
    async createMany(items) {
      const outcomes: Array<Promise<Created | RigError>> = [];
      const bulk = new BulkCreates(client);
      for await (const item of items) {
        const outcome = queue.create.perform(bulk, item).catch(refusalOnly);
        // It is awaited below, perhaps much later.
        outcome.catch(() => {});
        outcomes.push(outcome);
        // An item is sent only once its files and commits are taken, and the next must not pass it.
        await outcomes.at(item.attach?.length || item.branch ? -1 : -CREATES_IN_FLIGHT);
      }
      return Promise.all(outcomes);
    },

    async closed(id, options = {}) {
      const { cursor: after } = await client.call(EventRpc.read, { tail: 0 }, options);
      const item = await queue.show.perform(client, { id }, options);
      if (!isOpen(item.state)) return item;
      for await (const _ of readEvents(client, { ...options, after, subject: id, kinds: CLOSINGS, follow: true })) {
        return queue.show.perform(client, { id }, options);
      }
      throw canceled();
    },
  };
}
