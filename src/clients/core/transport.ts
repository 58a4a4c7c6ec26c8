import {
  type ChannelOptions,
  Client,
  type ClientDuplexStream,
  credentials,
  Metadata,
  type ServiceError,
  status,
} from "@grpc/grpc-js";
import { RigError } from "../../api/errors.js";
import { type CallFrame, CallHeader } from "../../api/gen/rigmesh/v1/common.js";
import { nodeSocket } from "../../api/home.js";
import { LIMITS, MIB, tooLarge } from "../../api/limits.js";
import { encode, failureIn, grpcMethod, HEADER_KEY, type Method } from "../../api/rpc.js";
import { NodeRpc } from "../../api/services.js";
import { canceled, type Invocation, Multiplexer } from "../../platform/grpc/multiplexer.js";

/** An open stream keeps its process alive, so one that is not in use is ended. */
const IDLE_MS = 100;

const asIs = (bytes: Buffer): Buffer => bytes;

/** Moves encoded calls to the node of one home. After `node_unreachable` it is spent: make another. */
export class Transport {
  readonly #client: Client;
  #pipe: { stream: ClientDuplexStream<CallFrame, CallFrame>; calls: Multiplexer } | undefined;

  constructor(home: string, options: ChannelOptions = {}) {
    this.#client = new Client(`unix:${nodeSocket(home)}`, credentials.createInsecure(), {
      "grpc.default_authority": "localhost",
      "grpc.enable_http_proxy": 0,
      "grpc.enable_channelz": 0,
      "grpc.enable_retries": 0,
      "grpc.use_local_subchannel_pool": 1,
      "grpc.max_receive_message_length": LIMITS.rpcBytes,
      "grpc-node.max_session_memory": Number.MAX_SAFE_INTEGER,
      // With HTTP/2's default of 64 KiB, the node could not send the next page while this process works on one.
      "grpc-node.flow_control_window": 2 * MIB,
      ...options,
    });
  }

  /** One RPC for one call: the least work for a process that makes only a few. */
  unary({ path, header, request }: Invocation, timeoutMs: number, signal?: AbortSignal): Promise<Buffer> {
    const metadata = new Metadata();
    if (header) metadata.set(HEADER_KEY, encode(CallHeader, header));
    return new Promise((resolve, reject) => {
      if (signal?.aborted) return reject(canceled());
      const cancel = (): void => call.cancel();
      const options = { deadline: Date.now() + timeoutMs };
      const call = this.#client.makeUnaryRequest(path, asIs, asIs, request, metadata, options, (error, response) => {
        signal?.removeEventListener("abort", cancel);
        if (response) resolve(response);
        else reject(error && toFailure(error));
      });
      signal?.addEventListener("abort", cancel);
    });
  }

  /** Shares one stream with all other calls. */
  batched(invocation: Invocation, signal?: AbortSignal): Promise<Buffer> {
    if (!this.#pipe) {
      const stream = this.duplex(NodeRpc.pipe);
      const calls = new Multiplexer((frame) => stream.write(frame));
      // A call that was canceled is answered too.
      stream.on("data", (frame: CallFrame) => {
        calls.receive(frame);
        if (calls.unanswered === 0) idle.refresh();
      });
      stream.on("error", (error: ServiceError) => calls.close(unreachable(error.details)));
      stream.on("end", () => calls.close(unreachable("it is stopping")));
      const idle = setTimeout(() => {
        if (calls.unanswered > 0 || this.#pipe?.calls !== calls) return;
        this.#pipe = undefined;
        stream.end();
      }, IDLE_MS).unref();
      this.#pipe = { stream, calls };
    }
    return this.#pipe.calls.call(invocation, signal);
  }

  duplex<Request, Response>(method: Method<Request, Response>): ClientDuplexStream<Request, Response> {
    const { path, requestSerialize, responseDeserialize } = grpcMethod(method);
    return this.#client.makeBidiStreamRequest(path, requestSerialize, responseDeserialize);
  }

  close(reason: RigError = canceled()): void {
    this.#pipe?.calls.close(reason);
    this.#pipe?.stream.cancel();
    this.#client.close();
  }
}

function unreachable(details: string, fields: Record<string, unknown> = {}): RigError {
  // grpc-js says this only of a call that it never began to send.
  if (details.startsWith("No connection established")) {
    return new RigError("node_unreachable", "The node is not running.", "Start it with `rig daemon start`.", {
      sent: false,
    });
  }
  return new RigError(
    "node_unreachable",
    `The node did not answer (${details}).`,
    "The call may have taken effect. See `rig daemon status` and `rig daemon logs`.",
    fields,
  );
}

export function toFailure(error: Error & Partial<ServiceError>): RigError {
  const failure = failureIn(error);
  if (failure) return failure;
  if (error.details === "Cancelled on client") return canceled();
  if (error.code === status.RESOURCE_EXHAUSTED) return tooLarge("request", LIMITS.rpcBytes);
  if (error.code === status.UNIMPLEMENTED) {
    return new RigError(
      "protocol_mismatch",
      "The running node is older than this command.",
      "Restart it with `rig daemon stop && rig daemon start`; seats keep running.",
    );
  }
  if (error.code === status.DEADLINE_EXCEEDED) return unreachable("it took too long", { timedOut: true });
  return unreachable(error.details ?? error.message);
}
