// Messages on a byte stream, each after its length.
import type { Readable, Writable } from "node:stream";
import { tooLarge } from "../../api/limits.js";
import { type Codec, decode, encode } from "../../api/rpc.js";
import { lost } from "./wire.js";

const LENGTH_BYTES = 4;
const WAKING = ["readable", "end", "close"];

/** Returns what `write` does. `taken` is called once the system has the message, or the stream has closed. */
export function writeFrame<T>(stream: Writable, codec: Codec<T>, message: T, taken?: () => void): boolean {
  const body = encode(codec, message);
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt32BE(body.length);
  return stream.write(Buffer.concat([length, body]), taken);
}

/** Reads no byte beyond the message, so other data may follow it. Rejects if the stream ends first. */
export async function readFrame<T>(stream: Readable, codec: Codec<T>, mostBytes: number): Promise<T> {
  const length = (await readBytes(stream, LENGTH_BYTES)).readUInt32BE();
  if (length > mostBytes) throw tooLarge("message on a stream", mostBytes);
  return decode(codec, await readBytes(stream, length));
}

/** Until the stream ends between two messages. It is left open, since its other direction may have more to say. */
export async function* readFrames<T>(stream: Readable, codec: Codec<T>, mostBytes: number): AsyncGenerator<T> {
  while (await hasMore(stream)) yield await readFrame(stream, codec, mostBytes);
}

async function readBytes(stream: Readable, count: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  for (let left = count; left > 0; ) {
    if (!(await hasMore(stream))) throw lost("The stream ended before its message did.");
    const chunk: Buffer = stream.read(Math.min(left, stream.readableLength));
    chunks.push(chunk);
    left -= chunk.length;
  }
  return Buffer.concat(chunks);
}

async function hasMore(stream: Readable): Promise<boolean> {
  while (stream.readableLength === 0 || stream.destroyed) {
    if (stream.errored) throw stream.errored;
    if (stream.destroyed || stream.readableEnded) return false;
    await new Promise<void>((resolve) => {
      const wake = (): void => {
        for (const name of WAKING) stream.off(name, wake);
        resolve();
      };
      for (const name of WAKING) stream.on(name, wake);
      // Asks for more, and lets a stream that has ended say so.
      stream.read(0);
    });
  }
  return true;
}
