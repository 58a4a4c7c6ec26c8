import { fstatSync, openSync, readSync } from "node:fs";
import { isObject } from "../../../base/json.js";

/** A file or folder of Emscripten's file system in memory. */
interface Entry {
  contents?: unknown;
}

function* filesUnder(entry: Entry): Generator<[Entry, Uint8Array]> {
  const { contents } = entry;
  if (contents instanceof Uint8Array) yield [entry, contents];
  else if (isObject(contents))
    for (const child of Object.values(contents)) if (isObject(child)) yield* filesUnder(child);
}

/**
 * PGlite keeps PostgreSQL's own files, such as time zones and encodings, in memory as slices of `archive`, and hardly
 * any is ever read. This frees those 6 MB, and reads each file when it is first used.
 */
export function readOnDemand(root: Entry, archive: string): void {
  // It stays open, since an upgrade may replace the file. It is closed with the thread.
  const fd = openSync(archive, "r");
  const { size } = fstatSync(fd);
  let whole: ArrayBufferLike | undefined;
  for (const [file, { buffer, byteOffset, length }] of filesUnder(root)) {
    if (buffer.byteLength !== size) continue;
    whole = buffer;
    const set = (value: Uint8Array): Uint8Array => {
      Object.defineProperty(file, "contents", { value, writable: true });
      return value;
    };
    const get = (): Uint8Array => {
      const bytes = new Uint8Array(length);
      readSync(fd, bytes, 0, length, byteOffset);
      return set(bytes);
    };
    Object.defineProperty(file, "contents", { get, set });
  }
  // PGlite still refers to the buffer, so its bytes are moved to one that nothing does.
  if (whole instanceof ArrayBuffer) structuredClone(whole, { transfer: [whole] });
}
