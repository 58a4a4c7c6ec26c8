// Reading and writing large files through two buffers that take turns. A new buffer for each piece would have the
// garbage collector go through the node's whole heap again and again.
import { createHash, type Hash } from "node:crypto";
import { constants } from "node:fs";
import { open } from "node:fs/promises";
import { type Readable, Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { MIB } from "../../api/limits.js";

/** Hashing or encrypting this much holds up the node for well under a millisecond. */
const BLOCK_BYTES = MIB / 2;
/** Flushing as it goes keeps the last flush short, and with it any commit that waits for the same disk. */
const FLUSH_BYTES = 16 * MIB;
/** A slow source does not keep a part of a block in memory, where a crash would lose it, for longer than this. */
const HELD_MS = 100;

export interface Span {
  start?: number;
  /** The offset after the last byte. */
  end?: number;
}

function twoBlocks(): [Buffer, Buffer] {
  return [Buffer.allocUnsafe(BLOCK_BYTES), Buffer.allocUnsafe(BLOCK_BYTES)];
}

/** Marks a promise that is awaited only later, so that an early rejection does not count as unhandled. */
function inBackground<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}

/** A block is overwritten once the next is asked for. */
export async function* readBlocks(path: string, { start = 0, end = Infinity }: Span = {}): AsyncGenerator<Buffer> {
  const file = await open(path);
  let [block, spare] = twoBlocks();
  let position = start;
  const read = (into: Buffer): Promise<{ bytesRead: number }> =>
    inBackground(file.read(into, 0, Math.min(into.length, end - position), position));
  try {
    for (let reading = read(block); ; [block, spare] = [spare, block]) {
      const { bytesRead } = await reading;
      if (bytesRead === 0) return;
      position += bytesRead;
      reading = read(spare);
      yield block.subarray(0, bytesRead);
    }
  } finally {
    await file.close();
  }
}

export async function hashFile(
  path: string,
  { hash = createHash("sha256"), signal, ...span }: Span & { hash?: Hash; signal?: AbortSignal | undefined } = {},
): Promise<Hash> {
  for await (const block of readBlocks(path, span)) {
    signal?.throwIfAborted();
    hash.update(block);
  }
  return hash;
}

/**
 * Writes `source` into `path` from `start` on and into `hash`, flushes it, and resolves to the length that the file then
 * has. It rejects with a `RangeError` rather than write past `end`. What came before a failure stays in the file.
 */
export async function writeBlocks(
  path: string,
  source: Readable,
  hash: Hash,
  { start = 0, end = Infinity }: Span,
): Promise<number> {
  const file = await open(path, constants.O_WRONLY | constants.O_CREAT, 0o600);
  let [block, spare] = twoBlocks();
  let [filled, length, flushedAt] = [0, start, start];
  let [swapping, writing, flushing] = [Promise.resolve(), Promise.resolve(), Promise.resolve()];

  async function flush(): Promise<void> {
    flushedAt = Infinity;
    await file.datasync();
    flushedAt = length;
  }

  async function write(bytes: Buffer): Promise<void> {
    for (let done = 0; done < bytes.length; )
      done += (await file.write(bytes, done, bytes.length - done, length + done)).bytesWritten;
    length += bytes.length;
    if (length - flushedAt >= FLUSH_BYTES) flushing = inBackground(flush());
  }

  async function swap(): Promise<void> {
    await writing;
    if (length + filled > end) throw new RangeError("it is longer than it may be");
    const bytes = block.subarray(0, filled);
    [block, spare, filled] = [spare, block, 0];
    writing = inBackground(write(bytes));
    hash.update(bytes);
  }

  /** Resolves once what has come so far is being written, and the other block is free. */
  function passOn(): Promise<void> {
    swapping = inBackground(swapping.then(swap));
    return swapping;
  }

  function take(chunk: Buffer, encoding: unknown, done: (error?: Error) => void): void {
    const taken = chunk.copy(block, filled);
    filled += taken;
    if (filled < block.length) return void done();
    const goOn = (): void => (sink.destroyed ? done() : take(chunk.subarray(taken), encoding, done));
    // A fast socket would otherwise be read for several milliseconds in each turn of the event loop.
    passOn().then(() => setImmediate(goOn), done);
  }

  const sink = new Writable({ write: take });
  const timer = setInterval(passOn, HELD_MS);
  try {
    await pipeline(source, sink).finally(async () => {
      clearInterval(timer);
      await passOn();
      await writing;
    });
    // A failed flush is reported only once.
    await flushing;
    await file.sync();
    return length;
  } finally {
    await file.close();
  }
}
