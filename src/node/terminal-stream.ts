import { once } from "node:events";
import type { ServerDuplexStream } from "@grpc/grpc-js";
import { RigError } from "../api/errors.js";
import type { TerminalInput, TerminalOutput } from "../api/gen/rigmesh/v1/terminals.js";
import type { Terminals } from "../features/terminals/terminals.js";
import { grpcFailure } from "../platform/grpc/status.js";
import { isOurs } from "./call-header.js";

export function terminalStream(
  terminals: Terminals,
): (stream: ServerDuplexStream<TerminalInput, TerminalOutput>) => Promise<void> {
  return async (stream) => {
    const abort = new AbortController();
    stream.on("cancelled", () => abort.abort());
    try {
      const inputs: AsyncIterableIterator<TerminalInput> = stream.iterator({ destroyOnReturn: false });
      const request = (await inputs.next()).value?.open;
      if (!request) throw new RigError("invalid_argument", "The first message names no seat.", "Set its `open`.");
      for await (const data of terminals.open(request, inputs, abort.signal)) {
        if (!stream.write({ data })) await once(stream, "drain", abort);
      }
      stream.end();
    } catch (error) {
      stream.emit("error", grpcFailure(error, isOurs(stream.metadata) ? "ours" : "stock"));
    }
  };
}
