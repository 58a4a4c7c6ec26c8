import type { Socket } from "node:net";
import { Readable } from "node:stream";
import { RigError } from "../../api/errors.js";
import { Chunk } from "../../api/gen/rigmesh/v1/peer.js";
import { decode, encode } from "../../api/rpc.js";
import { CHUNK_BYTES } from "./protocol.js";
import { lost, Wire } from "./wire.js";

const LENGTH_BYTES = 4;
/** How long a refusal gets to leave before its connection is cut. */
const LINGER_MS = 1000;

/** A wire on a relayed connection. grpc-js dials only addresses, so here each chunk simply follows its length. */
export function relayedWire(socket: Socket, via: string): Wire {
  const write = (chunk: Chunk): boolean => {
    const body = encode(Chunk, chunk);
    const length = Buffer.alloc(LENGTH_BYTES);
    length.writeUInt32BE(body.length);
    return socket.write(Buffer.concat([length, body]));
  };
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
    for await (const body of bodiesOn(socket)) {
      const chunk = decode(Chunk, body);
      failure = chunk.failure;
      if (failure !== undefined) break;
      yield chunk;
    }
  } catch {
    // An error here is about the link to the relay, or is TLS refusing bytes that were changed on the way.
  }
  throw failure === undefined ? lost(`The connection through ${via} broke.`) : RigError.parse(failure);
}

async function* bodiesOn(socket: Socket): AsyncGenerator<Buffer> {
  let pending = Buffer.alloc(0);
  for await (const data of socket) {
    pending = Buffer.concat([pending, data]);
    while (pending.length >= LENGTH_BYTES) {
      const end = LENGTH_BYTES + pending.readUInt32BE();
      if (end > 2 * CHUNK_BYTES) throw new Error("a chunk is past the size limit");
      if (pending.length < end) break;
      yield pending.subarray(LENGTH_BYTES, end);
      pending = pending.subarray(end);
    }
  }
}
