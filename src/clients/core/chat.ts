import { setTimeout as sleep } from "node:timers/promises";
import type { ChatLine } from "../../api/gen/rigmesh/v1/chat.js";
import { mintMessageId } from "../../api/ids.js";
import { checkSize } from "../../api/limits.js";
import { ChatRpc } from "../../api/services.js";
import type { CallOptions, Client } from "./client.js";
import { isOutage } from "./events.js";
import { collectPages } from "./pages.js";

export const DEFAULT_HISTORY_LIMIT = 50;
const POLL_MS = 60_000;
const RECONNECT_MS = 250;

export interface Chat {
  /** Oldest first. */
  lines: ChatLine[];
  /** Read or wait `after` this, and no line is missed or seen twice. */
  cursor: number;
  /** Whether the limit left lines out: later ones with `after`, otherwise earlier ones. */
  more: boolean;
}

export async function postToChat(
  client: Client,
  rig: string,
  body: string,
  options: CallOptions & { id?: string | undefined; topic?: boolean | undefined } = {},
): Promise<ChatLine> {
  checkSize("message", body);
  return client.call(ChatRpc.post, { id: options.id ?? mintMessageId(), rig, body, topic: options.topic }, options);
}

export async function chatTopic(client: Client, rig: string, options: CallOptions = {}): Promise<ChatLine | undefined> {
  return (await client.call(ChatRpc.topic, { rig }, options)).line;
}

export interface ChatRange {
  after?: number | undefined;
  before?: number | undefined;
  limit?: number | undefined;
}

/** The first lines `after` a cursor; without one, the last lines. */
export async function chatHistory(client: Client, rig: string, options: ChatRange & CallOptions = {}): Promise<Chat> {
  const { after, before, limit = DEFAULT_HISTORY_LIMIT } = options;
  const { entries, more } = await collectPages(limit, async (page) => {
    const moved = page.cursor && { [after === undefined ? "before" : "after"]: Number(page.cursor) };
    const { lines, next } = await client.call(
      ChatRpc.read,
      { rig, after, before, ...moved, limit: page.limit },
      options,
    );
    return { entries: lines, next: next?.toString() };
  });
  const lines = after === undefined ? entries.reverse() : entries;
  return { lines, cursor: lines.at(-1)?.cursor ?? after ?? 0, more };
}

/**
 * The lines after a cursor, or else after now, as soon as there is one; none once `waitMs` has passed. It waits on
 * through a restart of the node or a lost link.
 */
export async function waitForChat(
  client: Client,
  rig: string,
  options: CallOptions & { after?: number | undefined; waitMs?: number | undefined } = {},
): Promise<Chat> {
  const deadline = Date.now() + (options.waitMs ?? Number.POSITIVE_INFINITY);
  const present = await chatHistory(client, rig, { ...options, limit: options.after === undefined ? 1 : undefined });
  if (options.after !== undefined && present.lines.length > 0) return present;
  const after = present.cursor;
  while (Date.now() < deadline) {
    try {
      const waitMs = Math.max(0, Math.min(deadline - Date.now(), POLL_MS));
      const request = { rig, after, limit: DEFAULT_HISTORY_LIMIT, waitMs };
      const { lines, next } = await client.call(ChatRpc.read, request, { ...options, start: false });
      const last = lines.at(-1);
      if (last) return { lines, cursor: last.cursor, more: next !== undefined };
    } catch (error) {
      // Running out of time in an outage is not the same as a quiet room.
      if (!isOutage(error) || Date.now() + RECONNECT_MS >= deadline) throw error;
      await sleep(RECONNECT_MS);
    }
  }
  return { lines: [], cursor: after, more: false };
}
