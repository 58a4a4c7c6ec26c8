import { randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const IN_MEMORY_BYTES = 256 * 1024;

export function scratchPath(): string {
  return join(tmpdir(), `rigmesh-${randomUUID()}`);
}

/** The descriptor of a private file that has no name, so that not even a crash leaves it behind. */
export function scratchFile(content: Buffer): number {
  const path = scratchPath();
  const descriptor = openSync(path, "wx+", 0o600);
  try {
    unlinkSync(path);
    writeAt(descriptor, content, 0);
    return descriptor;
  } catch (error) {
    closeSync(descriptor);
    throw error;
  }
}

/** Leaves the descriptor's own position at the start, for a program that inherits it. */
function writeAt(descriptor: number, bytes: Buffer, position: number): void {
  for (let done = 0; done < bytes.length; ) done += writeSync(descriptor, bytes, done, undefined, position + done);
}

/** Collects what a program prints, on disk once it is large, so that many programs at once take little memory. */
export class Spool {
  size = 0;
  #chunks: Buffer[] = [];
  #file: number | undefined;

  add(chunk: Buffer): void {
    if (this.#file === undefined && this.size + chunk.length > IN_MEMORY_BYTES) {
      this.#file = scratchFile(Buffer.concat(this.#chunks.splice(0)));
    }
    if (this.#file === undefined) this.#chunks.push(chunk);
    else writeAt(this.#file, chunk, this.size);
    this.size += chunk.length;
  }

  read(): Buffer {
    if (this.#file === undefined) return Buffer.concat(this.#chunks);
    const bytes = Buffer.allocUnsafe(this.size);
    return bytes.subarray(0, readSync(this.#file, bytes, 0, this.size, 0));
  }

  close(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }
}
