import type { Item, ListItemsRequest, Transition } from "../../api/gen/rigmesh/v1/queue.js";
import { mintItemId } from "../../api/ids.js";
import { checkSize } from "../../api/limits.js";
import { QueueRpc } from "../../api/services.js";
import { targetOf } from "../../api/targets.js";
import type { ChangeVerb } from "../../api/vocabulary.js";
import type { CallOptions, Client } from "./client.js";
import { SEND_WAIT_MS } from "./messages.js";
import { collectPages, type Listing } from "./pages.js";

export type QueueItem = Omit<Item, "resultJson" | "resultSchemaJson"> & { result: unknown; resultSchema: unknown };

export function itemFrom(item: Item | undefined): QueueItem {
  if (!item) throw new Error("the node answered without an item");
  const { resultJson, resultSchemaJson, ...fields } = item;
  const parsed = (json: string | undefined): unknown => (json === undefined ? undefined : JSON.parse(json));
  return Object.assign(fields, { result: parsed(resultJson), resultSchema: parsed(resultSchemaJson) });
}

export interface NewItem {
  /** `seat@rig`, or `seat@rig@host` for a linked host. */
  destination: string;
  body: string;
  summary?: string | undefined;
  priority?: string | undefined;
  tier?: string | undefined;
  tags?: string[] | undefined;
  /** Makes a repeat of the same item harmless. */
  id?: string | undefined;
  expiresAt?: string | undefined;
  /** The task that it is part of, under which its worker keeps logs and state. */
  taskId?: string | undefined;
  /** `false` sends neither the nudge nor the word that the item has closed. */
  nudge?: boolean | undefined;
  host?: string | undefined;
  source?: string | undefined;
  /** How long to wait for another host to accept it. A later refusal reaches the source as a message. */
  waitMs?: number | undefined;
}

export interface Created {
  item: QueueItem;
  /** It is stored here, and its host has not taken it yet. */
  queued: boolean;
  namesakes: string[];
}

export async function createItem(client: Client, wanted: NewItem): Promise<Created> {
  checkSize("body", wanted.body);
  const {
    id = mintItemId(),
    waitMs = SEND_WAIT_MS,
    source,
    body,
    summary,
    priority,
    tier,
    tags,
    expiresAt,
    taskId,
  } = wanted;
  const destination = targetOf(wanted.destination, wanted.host);
  const request = {
    id,
    waitMs,
    destination,
    body,
    summary,
    priority,
    tier,
    tags,
    expiresAt,
    taskId,
    noNudge: wanted.nudge === false,
  };
  const { item, queued, namesakes } = await client.call(QueueRpc.create, request, { source });
  return { item: itemFrom(item), queued, namesakes };
}

export interface ItemQuery extends Partial<Omit<ListItemsRequest, "destination" | "source" | "cursor">> {
  destination?: string | undefined;
  source?: string | undefined;
}

export const DEFAULT_LIST_LIMIT = 100;

/** Newest first. */
export function listItems(
  client: Client,
  query: ItemQuery = {},
  options: CallOptions = {},
): Promise<Listing<QueueItem>> {
  const [destination, source] = [query.destination, query.source].map((name) =>
    name === undefined ? undefined : targetOf(name),
  );
  return collectPages(query.limit ?? DEFAULT_LIST_LIMIT, async (page) => {
    const { items, next } = await client.call(QueueRpc.list, { ...query, destination, source, ...page }, options);
    return { entries: items.map(itemFrom), next };
  });
}

export async function showItem(client: Client, id: string, options: CallOptions = {}): Promise<QueueItem> {
  return itemFrom(await client.call(QueueRpc.show, { id }, options));
}

export async function itemTransitions(client: Client, id: string, options: CallOptions = {}): Promise<Transition[]> {
  return (await client.call(QueueRpc.transitions, { id }, options)).transitions;
}

export interface ItemChange {
  verb: ChangeVerb;
  state?: string | undefined;
  closureReason?: string | undefined;
  closureTarget?: string | undefined;
  blockedOn?: string | undefined;
  note?: string | undefined;
  reopen?: boolean | undefined;
  resultJson?: string | undefined;
  /** The item's `attempt` when it was claimed. If it has been claimed again since, the change is refused. */
  attempt?: number | undefined;
}

export async function changeItem(
  client: Client,
  id: string,
  change: ItemChange,
  options: CallOptions = {},
): Promise<QueueItem> {
  return itemFrom(await client.call(QueueRpc.change, { id, ...change }, options));
}

/** Claims up to `count` of the caller's items, most urgent first, waiting up to `waitMs` for the first. */
export async function nextItems(
  client: Client,
  wish: { count?: number; waitMs?: number } = {},
  options: CallOptions = {},
): Promise<QueueItem[]> {
  return (await client.call(QueueRpc.next, wish, options)).items.map(itemFrom);
}

export interface Handoff {
  to: string;
  /** The successor's host. */
  host?: string | undefined;
  complete?: boolean | undefined;
  body?: string | undefined;
  summary?: string | undefined;
  note?: string | undefined;
  attempt?: number | undefined;
  source?: string | undefined;
}

export async function handOffItem(
  client: Client,
  id: string,
  handoff: Handoff,
): Promise<{ closed: QueueItem; created: QueueItem; queued: boolean }> {
  const request = {
    ...handoff,
    id,
    successorId: mintItemId(),
    to: targetOf(handoff.to, handoff.host),
    waitMs: SEND_WAIT_MS,
  };
  const { closed, created, queued } = await client.call(QueueRpc.handoff, request, { source: handoff.source });
  return { closed: itemFrom(closed), created: itemFrom(created), queued };
}
