import { constants } from "node:fs";
import { copyFile, mkdir, readdir, readFile, rm, statfs } from "node:fs/promises";
import { join } from "node:path";
import { systemCode } from "../../../api/errors.js";
import { MIB } from "../../../api/limits.js";
import type { Log } from "../../../base/log.js";
import { mutex } from "../../../base/mutex.js";
import { unavailable } from "../database.js";
import { Store } from "../store.js";
import { embeddedBackend, embeddedFolder } from "./backend.js";
import { FOLDERS } from "./folders.js";

/** For the write-ahead log, and for what the node writes meanwhile. */
const SPARE_BYTES = 512 * MIB;

async function copyTree(from: string, to: string, except?: string): Promise<void> {
  await mkdir(to, 0o700);
  for (const entry of await readdir(from, { withFileTypes: true })) {
    if (entry.name === except) continue;
    const [source, target] = [join(from, entry.name), join(to, entry.name)];
    await (entry.isDirectory() ? copyTree(source, target) : copyFile(source, target, constants.COPYFILE_FICLONE)).catch(
      (error) => {
        // Temporary files come and go.
        if (systemCode(error) !== "ENOENT") throw error;
      },
    );
  }
}

/**
 * Copies a database that may be taking writes. The copy is as a crash would leave it, and replaying the log since the
 * last checkpoint mends whatever changed meanwhile. So the log is copied last, and there must be no checkpoint.
 */
async function copyDatabase(from: string, to: string): Promise<void> {
  const lastCheckpoint = (): Promise<Buffer> => readFile(join(from, "global", "pg_control"));
  const before = await lastCheckpoint();
  await copyTree(from, to, "pg_wal");
  await copyTree(join(from, "pg_wal"), join(to, "pg_wal"));
  if (!before.equals(await lastCheckpoint())) throw unavailable("it restarted while it was being copied");
}

/** Gives `read` a copy of the home's embedded database. Pass `live` if that is open. */
export async function readCopy<T>(home: string, log: Log, read: (copy: Store) => Promise<T>, live?: Store): Promise<T> {
  const folder = join(home, FOLDERS.copy);
  const copying = (): Promise<void> => copyDatabase(embeddedFolder(home), folder);
  try {
    await (live ? live.checkpointLock(copying) : copying());
    const copy = await Store.open(embeddedBackend(home, log, FOLDERS.copy), log);
    return await read(copy).finally(() => copy.close());
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/**
 * Serves reads of the whole database, one at a time. The embedded one has a single connection, so every write would
 * wait for such a read to end. If the disk has room, the read gets a copy instead, and no write waits.
 */
export class LongReads {
  readonly #lock = mutex();

  constructor(
    private readonly store: Store,
    private readonly home: string,
    private readonly log: Log,
  ) {}

  run<T>(read: (store: Store) => Promise<T>): Promise<T> {
    return this.#lock(async () =>
      (await this.#canCopy()) ? readCopy(this.home, this.log, read, this.store) : read(this.store),
    );
  }

  async #canCopy(): Promise<boolean> {
    if (this.store.backend.kind === "server") return false;
    const [database] = await this.store.exclusive((sql) => sql`select pg_database_size(current_database()) as bytes`);
    const { bavail, bsize } = await statfs(this.home);
    // What the read writes may go to the same disk.
    return bavail * bsize > 2 * Number(database?.bytes) + SPARE_BYTES;
  }
}
