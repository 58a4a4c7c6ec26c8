import { rmSync } from "node:fs";
import type { Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import {
  Server,
  ServerCredentials,
  type ServerDuplexStream,
  type ServerUnaryCall,
  type sendUnaryData,
} from "@grpc/grpc-js";
import type { CallFrame } from "../api/gen/rigmesh/v1/common.js";
import { nodeSocket } from "../api/home.js";
import { LIMITS } from "../api/limits.js";
import { grpcMethod } from "../api/rpc.js";
import { EventRpc, NodeRpc, TerminalRpc } from "../api/services.js";
import { canceled, Multiplexer } from "../platform/grpc/multiplexer.js";
import type { Pipe } from "../platform/grpc/route.js";
import { grpcFailure } from "../platform/grpc/status.js";
import type { Store } from "../platform/store/store.js";
import { headerOf, isOurs } from "./call-header.js";
import type { Parts } from "./parts.js";
import type { Router } from "./router.js";
import { addStandardServices } from "./standard-services.js";
import { terminalStream } from "./terminal-stream.js";
import { watchEvents } from "./watch-events.js";

/** When the node stops, calls that are at work get this long to finish. */
const WORK_MS = 5000;
/** Then answers get this long to leave. Calls that only wait are cut off after it. */
const DRAIN_MS = 500;

const asIs = (bytes: Buffer): Buffer => bytes;

/** Serves the whole contract on the home's Unix socket. Whoever can open the home is trusted. */
export async function listenLocally({ home, store, terminals }: Parts, router: Router): Promise<() => Promise<void>> {
  const server = new Server({
    "grpc.enable_channelz": 0,
    "grpc.max_receive_message_length": LIMITS.rpcBytes,
  });
  const working = new Set<AbortController>();
  for (const path of router.routes.keys()) server.register(path, unary(router, path, working), asIs, asIs, "unary");
  const { path, responseSerialize, requestDeserialize } = grpcMethod(NodeRpc.pipe);
  server.register(path, servePipe(router, store), responseSerialize, requestDeserialize, "bidi");
  const watch = grpcMethod(EventRpc.watch);
  server.register(watch.path, watchEvents(router), watch.responseSerialize, watch.requestDeserialize, "serverStream");
  const open = grpcMethod(TerminalRpc.open);
  server.register(open.path, terminalStream(terminals), open.responseSerialize, open.requestDeserialize, "bidi");
  addStandardServices(server, store, [...router.routes.keys(), open.path]);

  const socket = nodeSocket(home);
  rmSync(socket, { force: true });
  await promisify(server.bindAsync.bind(server))(`unix:${socket}`, ServerCredentials.createInsecure());
  return async () => {
    const closed = new Promise((resolve) => server.tryShutdown(resolve));
    for (const deadline = Date.now() + WORK_MS; working.size > 0 && Date.now() < deadline; ) await sleep(10);
    // Without channelz, forceShutdown leaves open connections alone; they end with the process.
    await Promise.race([closed, sleep(DRAIN_MS)]);
  };
}

function unary(router: Router, path: string, working: Set<AbortController>) {
  return async (call: ServerUnaryCall<Buffer, Buffer>, respond: sendUnaryData<Buffer>): Promise<void> => {
    const abort = new AbortController();
    const cancel = (): void => abort.abort();
    call.once("cancelled", cancel);
    working.add(abort);
    const abortable = {
      // Only a call that waits asks for its signal.
      get signal(): AbortSignal {
        working.delete(abort);
        return abort.signal;
      },
    };
    try {
      const header = headerOf(call.metadata);
      respond(null, await router.serve({ path, header, request: call.request }, abortable));
    } catch (error) {
      respond(grpcFailure(error, isOurs(call.metadata) ? "ours" : "stock"));
    } finally {
      working.delete(abort);
      // grpc-js also says "cancelled" when a call has ended well.
      call.off("cancelled", cancel);
    }
  };
}

function pipeOver(stream: Writable): Pipe {
  let drained: Promise<void> | undefined;
  const wait = (resolve: () => void): void => {
    const end = (): void => {
      stream.off("drain", end).off("close", end);
      drained = undefined;
      resolve();
    };
    stream.on("drain", end).on("close", end);
  };
  return {
    drained() {
      if (stream.writableNeedDrain) drained ??= new Promise(wait);
      return drained;
    },
  };
}

function servePipe(router: Router, store: Store) {
  return (stream: ServerDuplexStream<CallFrame, CallFrame>): void => {
    const pipe = pipeOver(stream);
    const calls = new Multiplexer(
      (frame) => stream.write(frame),
      (invocation, abort) => router.serve(invocation, abort, undefined, pipe),
    );
    stream.on("data", (frame: CallFrame) => {
      calls.receive(frame);
      // What the store or the client cannot take yet stays with the client.
      const room = store.room() ?? pipe.drained();
      if (!room) return;
      stream.pause();
      void room.then(() => stream.resume());
    });
    stream.on("cancelled", () => calls.close(canceled()));
    stream.on("end", () => {
      calls.close(canceled());
      stream.end();
    });
  };
}
