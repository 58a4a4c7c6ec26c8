// Reads files that another program appends lines to. A last line with no line break is still being written, and is left.
import { type FileHandle, open } from "node:fs/promises";
import { systemCode } from "../../api/errors.js";
import { MIB } from "../../api/limits.js";

const CHUNK_BYTES = 256 * 1024;
const LONGEST_LINE_BYTES = 16 * MIB;
const NEWLINE = 10;

export interface Line {
  /** Nothing for a line that is too long to hold. */
  text: string | undefined;
  /** Where to go on from, in the same direction. */
  next: number;
}

class Pieces {
  #held: Buffer[] = [];
  #bytes = 0;

  add(piece: Buffer): void {
    this.#bytes += piece.length;
    if (this.#bytes > LONGEST_LINE_BYTES) this.#held = [];
    else this.#held.push(piece);
  }

  take(reversed: boolean): string | undefined {
    const held = reversed ? this.#held.reverse() : this.#held;
    const text = this.#bytes > LONGEST_LINE_BYTES ? undefined : Buffer.concat(held).toString();
    this.#held = [];
    this.#bytes = 0;
    return text;
  }
}

async function openIfThere(path: string): Promise<FileHandle | undefined> {
  try {
    return await open(path, "r");
  } catch (error) {
    if (systemCode(error) === "ENOENT") return undefined;
    throw error;
  }
}

async function readChunk(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}

/** The lines between two offsets, first to last. A file that has gone has none. */
export async function* linesForward(path: string, from: number, to: number): AsyncGenerator<Line> {
  const file = await openIfThere(path);
  if (!file) return;
  const pieces = new Pieces();
  try {
    for (let position = from; position < to; position += CHUNK_BYTES) {
      const chunk = await readChunk(file, position, Math.min(CHUNK_BYTES, to - position));
      let start = 0;
      for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
        pieces.add(chunk.subarray(start, end));
        start = end + 1;
        yield { text: pieces.take(false), next: position + start };
      }
      pieces.add(chunk.subarray(start));
    }
  } finally {
    await file.close();
  }
}

/** The lines that end at or before an offset, last to first. */
export async function* linesBackward(path: string, before: number): AsyncGenerator<Line> {
  const file = await openIfThere(path);
  if (!file) return;
  const pieces = new Pieces();
  let whole = false;
  try {
    for (let position = Math.min(before, (await file.stat()).size); position > 0; ) {
      const length = Math.min(CHUNK_BYTES, position);
      position -= length;
      let chunk = await readChunk(file, position, length);
      for (let at = chunk.lastIndexOf(NEWLINE); at >= 0; at = chunk.lastIndexOf(NEWLINE)) {
        pieces.add(chunk.subarray(at + 1));
        const text = pieces.take(true);
        if (whole) yield { text, next: position + at + 1 };
        whole = true;
        chunk = chunk.subarray(0, at);
      }
      pieces.add(chunk);
    }
    if (whole) yield { text: pieces.take(true), next: 0 };
  } finally {
    await file.close();
  }
}
