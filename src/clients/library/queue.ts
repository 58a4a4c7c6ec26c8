import { type RigError, refusalOnly } from "../../api/errors.js";
import { EventRpc } from "../../api/services.js";
import { ITEM_STATES, isOpen, type Priority, type Tier } from "../../api/vocabulary.js";
import { canceled } from "../../platform/grpc/multiplexer.js";
import type { CallOptions, Client } from "../core/client.js";
import { readEvents } from "../core/events.js";
import {
  type Created,
  changeItem,
  createItem,
  type ItemQuery,
  listItems,
  type NewItem,
  type QueueItem,
  showItem,
} from "../core/queue.js";

export interface ItemRequest extends Omit<NewItem, "body" | "priority" | "tier"> {
  /** Anything but a string is stored as its JSON. */
  body: unknown;
  priority?: Priority | undefined;
  tier?: Tier | undefined;
}

export type ItemOptions = Pick<CallOptions, "host" | "source" | "signal">;

/** Enough to keep the node's commits full, and few enough to bound the memory on both sides. */
const CREATES_IN_FLIGHT = 2000;
const CLOSINGS = ITEM_STATES.filter((state) => !isOpen(state)).map((state) => `queue.${state}`);

export class QueueLibrary {
  constructor(private readonly client: Client) {}

  /** Resolves once the item is stored. */
  async create({ body, ...item }: ItemRequest): Promise<Created> {
    return createItem(this.client, { ...item, body: typeof body === "string" ? body : (JSON.stringify(body) ?? "") });
  }

  /** Creates them in order. One that is refused has its error in its place, and does not stop the others. */
  async createMany(items: Iterable<ItemRequest> | AsyncIterable<ItemRequest>): Promise<Array<Created | RigError>> {
    const outcomes: Array<Promise<Created | RigError>> = [];
    for await (const item of items) {
      const outcome = this.create(item).catch(refusalOnly);
      // It is awaited below, perhaps much later.
      outcome.catch(() => {});
      outcomes.push(outcome);
      await outcomes.at(-CREATES_IN_FLIGHT);
    }
    return Promise.all(outcomes);
  }

  show(id: string, options?: ItemOptions): Promise<QueueItem> {
    return showItem(this.client, id, options);
  }

  /** Newest first. */
  async list(query?: ItemQuery, options?: ItemOptions): Promise<QueueItem[]> {
    return (await listItems(this.client, query, options)).entries;
  }

  cancel(id: string, options?: ItemOptions): Promise<QueueItem> {
    return changeItem(this.client, id, { verb: "update", state: "canceled" }, options);
  }

  /** Resolves to the item once it has closed, in whatever state. It waits through restarts of the node. */
  async closed(id: string, options: ItemOptions = {}): Promise<QueueItem> {
    const { cursor: after } = await this.client.call(EventRpc.read, { tail: 0 }, options);
    const item = await this.show(id, options);
    if (!isOpen(item.state)) return item;
    for await (const _ of readEvents(this.client, { ...options, after, subject: id, kinds: CLOSINGS, follow: true })) {
      return this.show(id, options);
    }
    throw canceled();
  }
}
