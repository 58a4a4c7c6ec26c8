/// <reference types="node" preserve="true" />
// The package's export: `import { connect } from "rigmesh"`.
import { type EventOptions, type RigEvent, readEvents } from "../../api/client/events.js";
import { WorkerRpc } from "../../api/services.js";
import * as VERBS from "../../api/verbs/index.js";
import { Client, type ClientOptions } from "../core/client.js";
import { type Handler, Worker, type WorkOptions } from "../worker/worker.js";
import { type Methods, methodsFor } from "./methods.js";
import { type QueueHelpers, queueHelpers } from "./queue.js";
import { type RunHelpers, runHelpers } from "./runs.js";
import { StateLibrary } from "./state.js";

export type { EventOptions, RigEvent } from "../../api/client/events.js";
export type { QueueItem } from "../../api/client/items.js";
export type { Sent, SentToMany } from "../../api/client/receipts.js";
export type { RunInfo, RunReport, StepInfo } from "../../api/client/runs.js";
export type { TaskRecord } from "../../api/client/state.js";
export { type ErrorCode, RigError } from "../../api/errors.js";
export type { Alert, Answered, Choice } from "../../api/gen/rigmesh/v1/alerts.js";
export { LongNumber, parseJson, stringifyJson } from "../../base/json.js";
export { AttemptLost, type Job } from "../worker/job.js";
export type { Handler, Worker, WorkOptions } from "../worker/worker.js";
export type { Options, Options as ItemOptions } from "./methods.js";
export type { Created, ItemRequest } from "./queue.js";
export type { ResumeRequest, RunRequest } from "./runs.js";
export type { PutOptions } from "./state.js";

export type ConnectOptions = Omit<ClientOptions, "batch">;
export type SendOptions = NonNullable<Parameters<Rig["send"]>[2]>;
export type BroadcastOptions = NonNullable<Parameters<Rig["broadcast"]>[1]>;
export type ItemQuery = NonNullable<Parameters<Rig["queue"]["list"]>[0]>;

type Derived = Methods<typeof VERBS>;

/** One host's node, and through it the hosts that it is linked to. Every call rejects with a `RigError`. */
export interface Rig extends Omit<Derived, "state" | "events"> {
  readonly queue: Derived["queue"] & QueueHelpers;
  readonly runs: Derived["runs"] & RunHelpers;
  readonly state: StateLibrary;
  events(options?: EventOptions): AsyncGenerator<RigEvent>;
  /** Works on the items of a seat or pool of this host, until the worker is stopped. */
  work<Input = unknown>(seat: string, handler: Handler<Input>, options?: WorkOptions): Promise<Worker<Input>>;
  /** Abandons its workers and cancels the calls in progress. A script that has neither exits without it. */
  close(): Promise<void>;
}

/** Nothing happens until the first call, which starts the home's node if it is not running. */
export function connect(options: ConnectOptions = {}): Rig {
  const client = new Client({ ...options, batch: true });
  const derived = methodsFor(VERBS, client);
  const workers = new Set<Pick<Worker, "abandon">>();
  return {
    ...derived,
    queue: { ...derived.queue, ...queueHelpers(client) },
    runs: { ...derived.runs, ...runHelpers(client) },
    state: new StateLibrary(derived.state),
    events: (options) => readEvents(client, options),

    async work(seat, handler, options) {
      // Starts the node if need be, and refuses a seat that it does not have.
      await client.call(WorkerRpc.renew, {}, { source: seat });
      const worker = new Worker(client, seat, handler, options);
      workers.add(worker);
      return worker;
    },

    async close() {
      await Promise.allSettled([...workers].map((worker) => worker.abandon()));
      workers.clear();
      await client.close();
    },
  };
}
