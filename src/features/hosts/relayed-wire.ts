import type { Socket } from "node:net";
import { Readable } from "node:stream";
import { RigError } from "../../api/errors.js";
import { Chunk } from "../../api/gen/rigmesh/v1/peer.js";
import { readFrames, writeFrame } from "./frames.js";
import { CHUNK_BYTES } from "./protocol.js";
import { lost, Wire } from "./wire.js";

/** How long a refusal gets to leave before its connection is cut. */
const LINGER_MS = 1000;

/** A wire on a relayed connection. grpc-js dials only addresses, so here each chunk simply follows its length. */
export function relayedWire(socket: Socket, via: string): Wire {
  const write = (chunk: Chunk): boolean => writeFrame(socket, Chunk, chunk);
  return new Wire(Object.assign(Readable.from(chunksOn(socket, via)), { write }), (reason) => {
    // That a connection was lost means something else from the other end.
    if (reason.code !== "host_unreachable") write(Chunk.fromPartial({ failure: JSON.stringify(reason) }));
    socket.end();
    setTimeout(() => socket.destroy(), LINGER_MS).unref();
  });
}

async function* chunksOn(socket: Socket, via: string): AsyncGenerator<Chunk> {
  let failure: string | undefined;
  try {
    for await (const chunk of readFrames(socket, Chunk, 2 * CHUNK_BYTES)) {
      failure = chunk.failure;
      if (failure !== undefined) break;
      yield chunk;
    }
  } catch {
    // An error here is about the link to the relay, or is TLS refusing bytes that were changed on the way.
  }
  throw failure === undefined ? lost(`The connection through ${via} broke.`) : RigError.parse(failure);
}
