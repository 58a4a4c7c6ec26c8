import { recordValue, type TaskRecord } from "../../api/client/state.js";
import { RigError } from "../../api/errors.js";
import type { state } from "../../api/verbs/state.js";
import type { Methods } from "./methods.js";

type Stored = Methods<typeof state>;
export type PutOptions = NonNullable<Parameters<Stored["put"]>[3]>;
type Query = Parameters<Stored["get"]>[2];

/** The state verbs, with each payload parsed and typed by the caller. A read that matches nothing rejects. */
export class StateLibrary {
  constructor(private readonly stored: Stored) {}

  /** Appends a version. */
  async put<Payload>(task: string, key: string, payload: Payload, options?: PutOptions): Promise<TaskRecord<Payload>> {
    return recordValue(await this.stored.put(task, key, payload ?? null, options));
  }

  async get<Payload = unknown>(task: string, key: string, query?: Query): Promise<TaskRecord<Payload>> {
    const found = await this.stored.get(task, key, query);
    if (Array.isArray(found)) throw new RigError("invalid_argument", "The key is missing.", "`all` gives every key.");
    return recordValue(found);
  }

  /** The latest version of each of the task's keys. */
  async all(task: string, query?: Query): Promise<TaskRecord[]> {
    return [await this.stored.get(task, undefined, query)].flat().map(recordValue);
  }

  /** Every version of a key, oldest first. */
  async history<Payload = unknown>(task: string, key?: string, query?: Query): Promise<TaskRecord<Payload>[]> {
    return (await this.stored.history(task, key, query)).map(recordValue<Payload>);
  }
}
