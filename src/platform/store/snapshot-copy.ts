import { constants } from "node:fs";
import { cp, rm, statfs } from "node:fs/promises";
import { join } from "node:path";
import { MIB } from "../../api/limits.js";
import type { Log } from "../../base/log.js";
import { embeddedBackend, embeddedFolder } from "./embedded/backend.js";
import { Store } from "./store.js";

/** A smaller database is read in about the time that a twin takes to start. */
const WORTH_A_TWIN_BYTES = 64 * MIB;
/** For the write-ahead log, and for what the node writes meanwhile. */
const SPARE_BYTES = 512 * MIB;

const copyHome = (home: string): string => join(home, "twin");

/** A node that is killed can leave a twin behind. */
export function removeSnapshotCopy(home: string): Promise<void> {
  return rm(copyHome(home), { recursive: true, force: true });
}

/**
 * Serves reads of the whole database. The embedded one has a single connection, so every write would wait for such a
 * read to end. If it is large and the disk has room, the read gets a copy of it, and writes wait only for the copying.
 */
export class LongReads {
  #latest: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly store: Store,
    private readonly home: string,
    private readonly log: Log,
    private readonly worthBytes: number = WORTH_A_TWIN_BYTES,
  ) {}

  /** Reads take turns. */
  run<T>(read: (store: Store) => Promise<T>): Promise<T> {
    const result = this.#latest.then(async () => ((await this.#wantsTwin()) ? this.#onTwin(read) : read(this.store)));
    this.#latest = result.catch(() => {});
    return result;
  }

  async #wantsTwin(): Promise<boolean> {
    if (this.store.backend.kind === "server") return false;
    const [database] = await this.store.exclusive((sql) => sql`select pg_database_size(current_database()) as bytes`);
    const bytes = Number(database?.bytes);
    const { bavail, bsize } = await statfs(this.home);
    // What the read writes may go to the same disk.
    return bytes >= this.worthBytes && bavail * bsize > 2 * bytes + SPARE_BYTES;
  }

  async #onTwin<T>(read: (store: Store) => Promise<T>): Promise<T> {
    const home = copyHome(this.home);
    try {
      // With its one connection held, the database touches no file.
      await this.store.exclusive(async (sql) => {
        await sql`checkpoint`;
        await cp(embeddedFolder(this.home), embeddedFolder(home), {
          recursive: true,
          mode: constants.COPYFILE_FICLONE,
        });
      });
      const twin = await Store.open(embeddedBackend(home, this.log), this.log);
      return await read(twin).finally(() => twin.close());
    } finally {
      await removeSnapshotCopy(this.home);
    }
  }
}
