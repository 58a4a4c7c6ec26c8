/// <reference types="node" preserve="true" />
// The package's export: `import { connect } from "rigmesh"`.
import { WorkerRpc } from "../../api/services.js";
import { Client, type ClientOptions } from "../core/client.js";
import { type EventOptions, type RigEvent, readEvents } from "../core/events.js";
import {
  type BroadcastOptions,
  broadcast,
  type SendOptions,
  type Sent,
  type SentToMany,
  send,
} from "../core/messages.js";
import { type Handler, Worker, type WorkOptions } from "../worker/worker.js";
import { QueueLibrary } from "./queue.js";
import { RunLibrary } from "./runs.js";
import { StateLibrary } from "./state.js";

export { type ErrorCode, RigError } from "../../api/errors.js";
export type { EventOptions, RigEvent } from "../core/events.js";
export type { BroadcastOptions, SendOptions, Sent, SentToMany } from "../core/messages.js";
export type { Created, ItemQuery, QueueItem } from "../core/queue.js";
export type { ResumeRequest, RunInfo, RunReport, RunRequest, StepInfo } from "../core/runs.js";
export type { PutOptions } from "../core/state.js";
export { AttemptLost, type Job } from "../worker/job.js";
export type { Handler, Worker, WorkOptions } from "../worker/worker.js";
export type { ItemOptions, ItemRequest } from "./queue.js";
export type { TaskRecord } from "./state.js";

export type ConnectOptions = Omit<ClientOptions, "batch">;

/** One host's node, and through it the hosts that it is linked to. Every call rejects with a `RigError`. */
class Rig {
  readonly queue: QueueLibrary;
  readonly state: StateLibrary;
  readonly runs: RunLibrary;
  readonly #client: Client;
  readonly #workers = new Set<Pick<Worker, "abandon">>();

  constructor(options: ConnectOptions) {
    this.#client = new Client({ ...options, batch: true });
    this.queue = new QueueLibrary(this.#client);
    this.state = new StateLibrary(this.#client);
    this.runs = new RunLibrary(this.#client);
  }

  /** `to` is `seat@rig` or `seat@rig@host`. */
  send(to: string, text: string, options?: SendOptions): Promise<Sent> {
    return send(this.#client, to, text, options);
  }

  broadcast(text: string, options?: BroadcastOptions): Promise<SentToMany> {
    return broadcast(this.#client, text, options);
  }

  events(options?: EventOptions): AsyncGenerator<RigEvent> {
    return readEvents(this.#client, options);
  }

  /** Works on the items of a seat or pool of this host, until the worker is stopped. */
  async work<Input = unknown>(seat: string, handler: Handler<Input>, options?: WorkOptions): Promise<Worker<Input>> {
    // Starts the node if need be, and refuses a seat that it does not have.
    await this.#client.call(WorkerRpc.renew, {}, { source: seat });
    const worker = new Worker(this.#client, seat, handler, options);
    this.#workers.add(worker);
    return worker;
  }

  /** Abandons its workers and cancels the calls in progress. A script that has neither exits without it. */
  async close(): Promise<void> {
    await Promise.allSettled([...this.#workers].map((worker) => worker.abandon()));
    this.#workers.clear();
    await this.#client.close();
  }
}

export type { Rig };

/** Nothing happens until the first call, which starts the home's node if it is not running. */
export function connect(options: ConnectOptions = {}): Rig {
  return new Rig(options);
}
