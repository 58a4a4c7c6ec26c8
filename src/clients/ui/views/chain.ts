import type { QueueItem } from "../../../api/client/items.js";
import type { CallOptions, NodeClient } from "../../../api/client/node-client.js";
import { refusalOnly } from "../../../api/errors.js";
import { splitTriple } from "../../../api/names.js";
import { EventRpc } from "../../../api/services.js";
import { queue } from "../../../api/verbs/queue.js";
import { BoundedCache } from "../../../base/bounded-cache.js";
import type { ChainLink } from "../protocol.js";
import { lineOf, orOurCopy } from "./view.js";

/** The items that led to this one, itself, and those that it led to. One that cannot be read is a gap in it. */
export async function chainOf(client: NodeClient, item: QueueItem, options: CallOptions): Promise<ChainLink[]> {
  const on = <T>(host: string | undefined, read: (via: CallOptions) => Promise<T>): Promise<T | undefined> =>
    orOurCopy({ ...options, host }, read).catch((error) => void refusalOnly(error));

  const chain: ChainLink[] = [{ name: item.qitemId, item: lineOf(item) }];
  // The host that handed an item off signs its successor.
  let earlier: QueueItem | undefined = item;
  for (const id of item.chainOfRecord.toReversed()) {
    const host: string | undefined = earlier && splitTriple(earlier.sourceSession).host;
    earlier = await on(host, (via) => queue.show.perform(client, { id }, via));
    chain.unshift({ name: id, item: earlier && lineOf(earlier) });
  }
  for (let last: QueueItem | undefined = item; last?.handedOffTo; ) {
    const closed: QueueItem = last;
    last = await on(closed.host, (via) => successorOf(client, closed, via));
    chain.push({ name: last?.qitemId ?? `to ${closed.handedOffTo}`, item: last && lineOf(last) });
  }
  return chain;
}

/** Finding a successor scans the events, so its id is kept, by the handoff that made it. */
const successorIds = new BoundedCache<string, string>(1000);

async function successorOf(client: NodeClient, item: QueueItem, options: CallOptions): Promise<QueueItem | undefined> {
  const handoff = `${item.qitemId} ${item.tsUpdated}`;
  const id = successorIds.get(handoff) ?? (await createdAfter(client, item.qitemId, options));
  if (id === undefined) return undefined;
  const successor = await queue.show.perform(client, { id }, options);
  if (successor.handedOffFrom !== item.qitemId) return undefined;
  successorIds.set(handoff, id);
  return successor;
}

/** An item does not name its successor, but the two share a commit, and so their events are neighbours. */
async function createdAfter(client: NodeClient, id: string, options: CallOptions): Promise<string | undefined> {
  const kinds = ["queue.handed-off", "queue.done"];
  const [closing] = (await client.call(EventRpc.read, { subject: id, kinds, tail: 1 }, options)).events;
  const page =
    closing && (await client.call(EventRpc.read, { after: closing.cursor, kinds: ["queue.created"] }, options));
  return page?.events[0]?.subject;
}
