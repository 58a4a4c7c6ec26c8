import type { QueueItem } from "../../api/client/items.js";
import type { CallOptions } from "../../api/client/node-client.js";
import { refusalOnly } from "../../api/errors.js";
import { splitTriple } from "../../api/names.js";
import { EventRpc } from "../../api/services.js";
import { queue } from "../../api/verbs/queue.js";
import type { Client } from "../core/client.js";
import type { ChainLink, ItemLine } from "./protocol.js";

const TITLE_LENGTH = 200;
/** A frozen host must not hold up an item that lives elsewhere. */
const ANSWER_TIMEOUT_MS = 2000;

export function lineOf(item: QueueItem): ItemLine {
  const { qitemId, host, state, priority, sourceSession, destinationSession, tsCreated, tsUpdated } = item;
  const title = (item.summary ?? item.body).slice(0, TITLE_LENGTH);
  const dueAt = state === "in-progress" ? item.closureRequiredAt : undefined;
  return { qitemId, host, state, priority, sourceSession, destinationSession, tsCreated, tsUpdated, title, dueAt };
}

/** The items that led to this one, itself, and those that it led to, as far as their hosts answer. */
export async function chainOf(client: Client, item: QueueItem, options: CallOptions): Promise<ChainLink[]> {
  const on = (host: string | undefined): CallOptions => ({
    ...options,
    host,
    signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS),
  });
  const unknown = (error: unknown): undefined => void refusalOnly(error);

  const chain: ChainLink[] = [{ id: item.qitemId, item: lineOf(item) }];
  // The host that handed an item off signs its successor.
  let earlier: QueueItem | undefined = item;
  for (const id of item.chainOfRecord.toReversed()) {
    const host: string | undefined = earlier && splitTriple(earlier.sourceSession).host;
    earlier = await queue.show.perform(client, { id }, on(host)).catch(unknown);
    chain.unshift({ id, item: earlier && lineOf(earlier) });
  }
  let later: QueueItem | undefined = item;
  while (later?.handedOffTo) {
    later = await successorOf(client, later, on(later.host)).catch(unknown);
    if (later) chain.push({ id: later.qitemId, item: lineOf(later) });
  }
  return chain;
}

/** Finding a successor scans the events, so its id is kept, by the handoff that made it. */
const successorIds = new Map<string, string | undefined>();

async function successorOf(client: Client, item: QueueItem, options: CallOptions): Promise<QueueItem | undefined> {
  const handoff = `${item.qitemId} ${item.tsUpdated}`;
  if (!successorIds.has(handoff)) successorIds.set(handoff, await createdAfter(client, item.qitemId, options));
  const id = successorIds.get(handoff);
  const successor = id === undefined ? undefined : await queue.show.perform(client, { id }, options);
  return successor?.handedOffFrom === item.qitemId ? successor : undefined;
}

/** An item does not name its successor, but the two share a commit, and so their events are neighbours. */
async function createdAfter(client: Client, id: string, options: CallOptions): Promise<string | undefined> {
  const kinds = ["queue.handed-off", "queue.done"];
  const [closing] = (await client.call(EventRpc.read, { subject: id, kinds, tail: 1 }, options)).events;
  const page =
    closing && (await client.call(EventRpc.read, { after: closing.cursor, kinds: ["queue.created"] }, options));
  return page?.events[0]?.subject;
}
