import { randomUUID } from "node:crypto";
import { RigError } from "../../api/errors.js";
import type { StoredRecord } from "../../api/gen/rigmesh/v1/state.js";
import { checkSize, LIMITS } from "../../api/limits.js";
import { StateRpc } from "../../api/services.js";
import type { CallOptions, Client } from "./client.js";
import { milliseconds } from "./duration.js";

const HIGHEST_VERSION = 2 ** 31 - 1;

export class StateRecord {
  constructor(readonly stored: StoredRecord) {}

  get version(): number {
    return this.stored.version;
  }

  /** Parsed anew on each use. `stored.payloadJson` is the exact text, with numbers that JavaScript would round. */
  get payload(): unknown {
    return JSON.parse(this.stored.payloadJson);
  }

  /** The record as one line of JSON, with its payload as it was written. */
  toString(): string {
    const { taskId, key, version, timestamp, payloadJson, dependencies, author = null } = this.stored;
    const head = JSON.stringify({ task_id: taskId, agent_id: key, version, timestamp, dependencies, author });
    // JSON has raw line breaks only between its tokens.
    return `${head.slice(0, -1)},"payload":${payloadJson.replace(/[\r\n]\s*/g, "").trim()}}`;
  }

  toJSON(): unknown {
    return JSON.parse(this.toString());
  }
}

export interface PutOptions extends CallOptions {
  dependsOn?: string[] | undefined;
  ifAbsent?: boolean | undefined;
  /** Writes only if this is the key's latest version. A lost race is `state_conflict`. */
  ifVersion?: number | undefined;
  /** The whole task expires this long from now, such as `90s`, `12h` or `7d`. */
  ttl?: string | undefined;
}

function checkVersion(version: number | undefined): number | undefined {
  if (version === undefined || (Number.isInteger(version) && version >= 0 && version <= HIGHEST_VERSION))
    return version;
  throw new RigError("invalid_argument", `${version} is not a version.`, "Versions count from 1.");
}

/** Appends a version whose payload is JSON text, which is kept byte for byte. */
export async function putStateJson(
  client: Client,
  taskId: string,
  key: string,
  payloadJson: string,
  options: PutOptions = {},
): Promise<StateRecord> {
  checkSize("payload", payloadJson, LIMITS.payloadBytes);
  if (options.ifAbsent && options.ifVersion !== undefined) {
    throw new RigError("invalid_argument", "A key cannot be both absent and at a version.", "Give one condition.");
  }
  const record = { taskId, key, payloadJson, dependencies: options.dependsOn ?? [] };
  const request = {
    ...record,
    writeId: randomUUID(),
    ifVersion: options.ifAbsent ? 0 : checkVersion(options.ifVersion),
    ttlMs: options.ttl === undefined ? undefined : milliseconds(options.ttl, "time to live"),
  };
  return new StateRecord({ ...record, ...(await client.call(StateRpc.put, request, options)) });
}

export function putState(
  client: Client,
  taskId: string,
  key: string,
  payload: unknown,
  options?: PutOptions,
): Promise<StateRecord> {
  return putStateJson(client, taskId, key, JSON.stringify(payload) ?? "null", options);
}

export interface StateQuery extends CallOptions {
  /** Without it, every key of the task. */
  key?: string | undefined;
  version?: number | undefined;
  /** Every version, oldest first, instead of the latest. */
  history?: boolean | undefined;
  archived?: boolean | undefined;
}

/** Fetches a page at a time. If nothing matches, it fails with `state_not_found`. */
export async function* readState(client: Client, taskId: string, query: StateQuery = {}): AsyncGenerator<StateRecord> {
  const request = { ...query, taskId, version: checkVersion(query.version) };
  let cursor: string | undefined;
  do {
    const page = await client.call(StateRpc.read, { ...request, cursor }, query);
    for (const stored of page.entries) yield new StateRecord(stored);
    cursor = page.next;
  } while (cursor !== undefined);
}

export async function getState(
  client: Client,
  taskId: string,
  key: string,
  query: Omit<StateQuery, "key" | "history"> = {},
): Promise<StateRecord> {
  for await (const record of readState(client, taskId, { ...query, key })) return record;
  throw new Error("the node answered without a record");
}
