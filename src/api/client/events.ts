import { setTimeout as sleep } from "node:timers/promises";
import { parseStored } from "../data.js";
import { RigError } from "../errors.js";
import { EventRpc } from "../services.js";
import type { NodeClient } from "./node-client.js";

export interface RigEvent {
  cursor: number;
  at: string;
  kind: string;
  subject: string;
  data: Record<string, unknown>;
}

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

const WAIT_MS = 60_000;
export const RECONNECT_MS = 250;
/** The most that the request's field holds, and more than any host keeps. */
const LONGEST_TAIL = 2 ** 31 - 1;

/** A call that failed with one of these may succeed later with nothing changed. */
export const OUTAGES = ["node_unreachable", "host_unreachable", "database_unavailable", "disk_full"];

export function isOutage(error: unknown): boolean {
  return error instanceof RigError && OUTAGES.includes(error.code);
}

export async function* readEvents(client: NodeClient, options: EventOptions = {}): AsyncGenerator<RigEvent> {
  const { kinds, subject, follow, host, signal } = options;
  const tail = Math.min(options.tail ?? 0, LONGEST_TAIL);
  let after = options.after;
  for (let first = true; !signal?.aborted; first = false) {
    try {
      const request = { after, tail, kinds, subject, waitMs: follow && !first ? WAIT_MS : 0 };
      const page = await client.call(EventRpc.read, request, { host, signal, start: first });
      for (const { dataJson, ...event } of page.events) yield { ...event, data: parseStored(dataJson) };
      if (!follow && page.events.length === 0) return;
      after = page.cursor;
    } catch (error) {
      if (signal?.aborted) return;
      if (first || !follow || !isOutage(error)) throw error;
      await sleep(RECONNECT_MS);
    }
  }
}
