import { JsonText, parseStored } from "../data.js";
import type { StoredRecord } from "../gen/rigmesh/v1/state.js";

/** A record as `rig state get` prints it. */
export interface TaskRecord<Payload = unknown> {
  task_id: string;
  /** The key. */
  agent_id: string;
  version: number;
  timestamp: string;
  dependencies: string[];
  author: string | null;
  payload: Payload;
}

function recordHead(stored: StoredRecord): Omit<TaskRecord, "payload"> {
  const { taskId, key, version, timestamp, dependencies, author = null } = stored;
  return { task_id: taskId, agent_id: key, version, timestamp, dependencies, author };
}

export function recordValue<Payload>(stored: StoredRecord): TaskRecord<Payload> {
  return Object.assign(recordHead(stored), { payload: parseStored<Payload>(stored.payloadJson) });
}

/** The record as one line, with its payload as it was written. */
export function recordJson(stored: StoredRecord): JsonText {
  // JSON has raw line breaks only between its tokens.
  const payload = stored.payloadJson.replace(/[\r\n]\s*/g, "").trim();
  return new JsonText(`${JSON.stringify(recordHead(stored)).slice(0, -1)},"payload":${payload}}`);
}
