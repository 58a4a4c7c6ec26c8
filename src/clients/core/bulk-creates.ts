import type { CallOptions, NodeClient } from "../../api/client/node-client.js";
import { RigError } from "../../api/errors.js";
import type { CreateItemResponse } from "../../api/gen/rigmesh/v1/queue.js";
import { LIMITS } from "../../api/limits.js";
import { type Method, pathOf } from "../../api/rpc.js";
import { QueueRpc } from "../../api/services.js";
import { roughBytes } from "../../base/rough-bytes.js";

type Request = Parameters<typeof QueueRpc.create.requestType.fromPartial>[0];

interface Batch {
  options: CallOptions;
  items: Request[];
  answers: Array<{ resolve(created: CreateItemResponse): void; reject(error: unknown): void }>;
  bytes: number;
}

/** Small enough that the node starts on one batch while the next is filled. */
const MOST_IN_A_BATCH = 250;

/**
 * A client whose creates of one turn of the event loop share a call. They keep their order among themselves, and
 * other calls may pass them. Of their options only `source` may differ.
 */
export class BulkCreates implements NodeClient {
  readonly env: NodeJS.ProcessEnv;
  #batch: Batch | undefined;

  constructor(
    private readonly client: NodeClient,
    /** With `idsOnly`, each item is answered with no field but its id. */
    private readonly wanted = { idsOnly: false },
  ) {
    this.env = client.env;
  }

  call<Given, Response, Init>(
    method: Method<Given, Response, Init>,
    init: NoInfer<Init>,
    options?: CallOptions,
  ): Promise<Response>;
  call(method: Method<unknown, unknown, Request>, init: Request, options: CallOptions = {}): Promise<unknown> {
    if (pathOf(method) !== pathOf(QueueRpc.create)) return this.client.call(method, init, options);
    const bytes = roughBytes(init);
    const open = this.#batch;
    // An item that is too large goes alone, and so is refused alone.
    if (
      open &&
      (open.items.length === MOST_IN_A_BATCH ||
        open.bytes + bytes > LIMITS.pageBytes ||
        open.options.source !== options.source)
    )
      this.#send();
    if (!this.#batch) setImmediate(() => this.#send());
    this.#batch ??= { options, items: [], answers: [], bytes: 0 };
    const { items, answers } = this.#batch;
    this.#batch.bytes += bytes;
    items.push(init);
    return new Promise((resolve, reject) => answers.push({ resolve, reject }));
  }

  #send(): void {
    if (!this.#batch) return;
    const { options, items, answers } = this.#batch;
    this.#batch = undefined;
    this.client
      .call(QueueRpc.createMany, { items, ...this.wanted }, options)
      .then(({ outcomes }) => {
        for (const [index, { resolve, reject }] of answers.entries()) {
          const { created, failure = "" } = outcomes[index] ?? {};
          if (created) resolve(created);
          else reject(RigError.parse(failure));
        }
      })
      .catch((error) => {
        for (const { reject } of answers) reject(error);
      });
  }
}
