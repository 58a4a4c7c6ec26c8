import { setTimeout as sleep } from "node:timers/promises";
import type { CallOptions, NodeClient } from "../../api/client/node-client.js";
import { SEAT_NAME_VARIABLE, SEAT_TOKEN_VARIABLE } from "../../api/environment.js";
import { RigError } from "../../api/errors.js";
import { homeFrom } from "../../api/home.js";
import { LIMITS, tooLarge } from "../../api/limits.js";
import { encode, type Method, pathOf } from "../../api/rpc.js";
import { backoffMs } from "../../base/backoff.js";
import type { Invocation } from "../../platform/grpc/multiplexer.js";
import type { Transport } from "./transport.js";

export interface ClientOptions {
  /** Gives the home and the caller's seat, and is what a node started by this client inherits. */
  env?: NodeJS.ProcessEnv;
  home?: string;
  /** Sends all calls over one stream, in batches. Without it each call is an RPC of its own. */
  batch?: boolean;
}

const DEFAULT_TIMEOUT_MS = 60_000;
/** Together, the repeats wait out about five seconds. */
const REPEATS = 6;
const BACKOFF = { firstMs: 100, maxMs: 2000 };

type SeatCredentials = { seat: string | undefined; seatToken: string | undefined };

function seatIn(env: NodeJS.ProcessEnv): SeatCredentials {
  return { seat: env[SEAT_NAME_VARIABLE] || undefined, seatToken: env[SEAT_TOKEN_VARIABLE] || undefined };
}

/** The typed way to a host's node. It starts the node when a call needs it. */
export class Client implements NodeClient {
  readonly home: string;
  readonly env: NodeJS.ProcessEnv;
  readonly #batch: boolean;
  readonly #seat: SeatCredentials;
  #transport: Promise<Transport> | undefined;
  #starting: Promise<unknown> | undefined;

  constructor({ env = process.env, home = homeFrom(env), batch = false }: ClientOptions = {}) {
    this.env = env;
    this.home = homeFrom({ OPENRIG_HOME: home });
    this.#batch = batch;
    this.#seat = seatIn(env);
  }

  /** Calls as the seat whose environment this is, on this client's connection. */
  forSeat(env: NodeJS.ProcessEnv): NodeClient {
    const seat = seatIn(env);
    return { env, call: (method, init, options) => this.call(method, init, options, seat) };
  }

  /** Rejects with a `RigError`. A call that the contract marks idempotent is repeated through a short outage. */
  async call<Request, Response, Init>(
    method: Method<Request, Response, Init>,
    init: NoInfer<Init>,
    options: CallOptions = {},
    seat = this.#seat,
  ): Promise<Response> {
    const request = method.requestType.fromPartial(init);
    const { host, target, source, seen } = options;
    const invocation: Invocation = {
      path: pathOf(method),
      header: { host, target, source, seen, pid: process.pid, seat: seat.seat, seatToken: seat.seatToken },
      request: encode(method.requestType, request),
    };
    if (invocation.request.length > LIMITS.rpcBytes / 2) throw tooLarge("request", LIMITS.rpcBytes / 2);
    const timeoutMs = (options.timeoutMs ?? DEFAULT_TIMEOUT_MS) + waitOf(request);

    for (let attempt = 0; ; attempt++) {
      // Loaded on the first call, so that `rig --help` does not pay for gRPC.
      this.#transport ??= import("./transport.js").then(({ Transport }) => new Transport(this.home));
      const opening = this.#transport;
      const transport = await opening;
      try {
        const response = await (this.#batch
          ? transport.batched(invocation, options.signal)
          : transport.unary(invocation, timeoutMs, options.signal));
        return method.responseType.decode(response);
      } catch (error) {
        if (!(error instanceof RigError)) throw error;
        const unreachable = error.code === "node_unreachable";
        if (unreachable && this.#transport === opening) {
          this.#transport = undefined;
          // Calls made in this same turn may not have reached the transport yet.
          setImmediate(() => transport.close(error));
        }
        // A node that let the whole timeout pass is frozen, and would do so again.
        const repeatable =
          error.fields.sent === false || (method.options.idempotencyLevel === "IDEMPOTENT" && !error.fields.timedOut);
        const passing = unreachable ? options.start !== false : error.code === "database_unavailable";
        if (!repeatable || !passing || attempt === REPEATS) throw error;
        await (unreachable ? this.#start() : sleep(backoffMs(BACKOFF, attempt + 1)));
      }
    }
  }

  async close(): Promise<void> {
    const transport = this.#transport;
    this.#transport = undefined;
    (await transport)?.close();
  }

  #start(): Promise<unknown> {
    this.#starting ??= import("./start-node.js")
      .then(({ startNode }) => startNode(this.home, this.env, "as-before"))
      .finally(() => {
        this.#starting = undefined;
      });
    return this.#starting;
  }
}

function waitOf(request: unknown): number {
  return typeof request === "object" && request !== null && "waitMs" in request ? Number(request.waitMs ?? 0) : 0;
}
