import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { MIB } from "../../../api/limits.js";

// The template is one file, because npm leaves out the empty folders that PostgreSQL needs. It is gzip of a line of
// JSON that lists the entries, and then the files' contents.

const SYNCS_AT_ONCE = 16;

/** A folder has no size. */
type Entry = { path: string; size?: number };

/**
 * PGlite can connect only to its own database, so it could never freeze these two, and their age would end in a
 * wraparound of transaction ids. They are also two thirds of the files.
 */
export const DROP_TEMPLATES = [
  "update pg_database set datistemplate = false where datistemplate",
  "drop database if exists template0",
  "drop database if exists template1",
];

export function packFolder(folder: string, file: string): void {
  const entries = readdirSync(folder, { recursive: true, encoding: "utf8" }).map((path): Entry => {
    const stats = statSync(join(folder, path));
    return stats.isDirectory() ? { path } : { path, size: stats.size };
  });
  const contents = entries.flatMap(({ path, size }) => (size === undefined ? [] : readFileSync(join(folder, path))));
  writeFileSync(file, gzipSync(Buffer.concat([Buffer.from(`${JSON.stringify(entries)}\n`), ...contents])));
}

/** Resolves once everything is on the disk. */
export async function unpackFolder(file: string, folder: string): Promise<void> {
  // One chunk holds it all, so that nothing is copied to join them.
  const packed = gunzipSync(readFileSync(file), { chunkSize: 32 * MIB });
  let offset = packed.indexOf("\n") + 1;
  const entries: Entry[] = JSON.parse(packed.toString("utf8", 0, offset));
  for (const { path, size } of entries) {
    if (size === undefined) mkdirSync(join(folder, path), 0o700);
    else writeFileSync(join(folder, path), packed.subarray(offset, offset + size), { mode: 0o600 });
    offset += size ?? 0;
  }
  const unsynced = [{ path: "" }, ...entries].values();
  const syncSome = async (): Promise<void> => {
    for (const { path } of unsynced) {
      const handle = await open(join(folder, path));
      await handle.sync().finally(() => handle.close());
    }
  };
  await Promise.all(Array.from({ length: SYNCS_AT_ONCE }, syncSome));
}
