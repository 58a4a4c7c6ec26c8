import type { Client } from "../core/client.js";
import { getState, type PutOptions, putState, readState, type StateQuery, type StateRecord } from "../core/state.js";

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

type Query = Omit<StateQuery, "key" | "history">;

function plain<Payload>(record: StateRecord): TaskRecord<Payload> {
  return JSON.parse(record.toString());
}

/** A read that matches nothing rejects with `state_not_found`. */
export class StateLibrary {
  constructor(private readonly client: Client) {}

  /** Appends a version. */
  async put<Payload>(task: string, key: string, payload: Payload, options?: PutOptions): Promise<TaskRecord<Payload>> {
    return plain(await putState(this.client, task, key, payload, options));
  }

  async get<Payload = unknown>(task: string, key: string, query?: Query): Promise<TaskRecord<Payload>> {
    return plain(await getState(this.client, task, key, query));
  }

  /** The latest version of each of the task's keys. */
  all(task: string, query?: Query): Promise<TaskRecord[]> {
    return this.#read(task, { ...query });
  }

  /** Every version of a key, oldest first. */
  history<Payload = unknown>(task: string, key: string, query?: Query): Promise<TaskRecord<Payload>[]> {
    return this.#read(task, { ...query, key, history: true });
  }

  async #read<Payload>(task: string, query: StateQuery): Promise<TaskRecord<Payload>[]> {
    const records: TaskRecord<Payload>[] = [];
    for await (const record of readState(this.client, task, query)) records.push(plain(record));
    return records;
  }
}
