import type { Readable, Writable } from "node:stream";
import { MIB, tooLarge } from "../../api/limits.js";
import { type Codec, decode, encode } from "../../api/rpc.js";

const LENGTH_BYTES = 4;
const MOST_BYTES = MIB;

/** Resolves once the system has taken it, or the stream has closed. */
export function writeFrame<T>(stream: Writable, codec: Codec<T>, message: T): Promise<void> {
  const body = encode(codec, message);
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt32BE(body.length);
  return new Promise((resolve) => stream.write(Buffer.concat([length, body]), () => resolve()));
}

/** Leaves the stream open, since its other direction may have more to say. */
export async function* readFrames<T>(stream: Readable, codec: Codec<T>): AsyncGenerator<T> {
  let pending = Buffer.alloc(0);
  for await (const chunk of stream.iterator({ destroyOnReturn: false })) {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= LENGTH_BYTES) {
      const end = LENGTH_BYTES + pending.readUInt32BE();
      if (end > MOST_BYTES) throw tooLarge("terminal's message", MOST_BYTES);
      if (pending.length < end) break;
      yield decode(codec, pending.subarray(LENGTH_BYTES, end));
      pending = pending.subarray(end);
    }
  }
}
