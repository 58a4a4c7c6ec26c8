import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { parseStored } from "../data.js";
import { isDatabaseOutage, RigError } from "../errors.js";
import type { EventPage } from "../gen/rigmesh/v1/events.js";
import { EventRpc } from "../services.js";
import type { NodeClient } from "./node-client.js";

export interface RigEvent {
  cursor: number;
  at: string;
  kind: string;
  subject: string;
  data: Record<string, unknown>;
}

export type StoredEvent = EventPage["events"][number];

export interface EventOptions {
  /** Resumes after this cursor; 0 is the start of what is kept. */
  after?: number | undefined;
  /** Without `after`: how many past events to begin with. */
  tail?: number | undefined;
  kinds?: string[] | undefined;
  subject?: string | undefined;
  /** Waits for new events, also through restarts of the node and lost links, until `signal` aborts. */
  follow?: boolean | undefined;
  host?: string | undefined;
  signal?: AbortSignal | undefined;
}

export const PAGE_EVENTS = 1000;
const WAIT_MS = 60_000;
export const RECONNECT_MS = 250;
/** The most that the request's field holds, and more than any host keeps. */
const LONGEST_TAIL = 2 ** 31 - 1;

/** A call that failed with one of these may succeed later with nothing changed. */
export const OUTAGES = ["node_unreachable", "host_unreachable", "database_unavailable", "disk_full"];

export function isOutage(error: unknown): boolean {
  if (!(error instanceof RigError)) return false;
  return error.code === "disk_full" ? isDatabaseOutage(error) : OUTAGES.includes(error.code);
}

export function eventFrom({ cursor, at, kind, subject, dataJson }: StoredEvent): RigEvent {
  return { cursor, at, kind, subject, data: parseStored(dataJson) };
}

export async function* readEvents(client: NodeClient, options: EventOptions = {}): AsyncGenerator<RigEvent> {
  for await (const page of readEventPages(client, options)) for (const event of page) yield eventFrom(event);
}

/** The same a page at a time and unparsed, which is several times as fast. A page may be empty. */
export async function* readEventPages(client: NodeClient, options: EventOptions): AsyncGenerator<StoredEvent[]> {
  const { kinds, subject, follow, host, signal } = options;
  const tail = Math.min(options.tail ?? 0, LONGEST_TAIL);
  let after = options.after;
  const read = (waitMs: number, start: boolean): Promise<EventPage> =>
    client.call(EventRpc.read, { after, tail, kinds, subject, waitMs }, { host, signal, start });
  let ahead: Promise<EventPage> | undefined;
  for (let first = true; !signal?.aborted; first = false) {
    try {
      const page = await (ahead ?? read(follow && !first ? WAIT_MS : 0, first));
      after = page.cursor;
      // In a long read, the node fetches the next page while this one is used.
      ahead = page.events.length < PAGE_EVENTS ? undefined : read(0, false);
      if (ahead) await Promise.race([ahead.catch(() => {}), nextTurn()]);
      yield page.events;
      if (!follow && page.events.length === 0) return;
    } catch (error) {
      ahead = undefined;
      if (signal?.aborted) return;
      if (first || !follow || !isOutage(error)) throw error;
      await sleep(RECONNECT_MS);
    }
  }
}
