import { createHash, type Hash, randomUUID } from "node:crypto";
import { constants, createReadStream, existsSync, renameSync, statSync, utimesSync } from "node:fs";
import { chmod, type FileHandle, link, mkdir, open, readdir, rename, rm, stat, statfs } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { RigError, systemCode } from "../../api/errors.js";
import { attachmentsFolder } from "../../api/home.js";
import { MIB } from "../../api/limits.js";
import type { Clock } from "../../base/clock.js";
import { isSha256, type StoredFile } from "./files.js";

/** Hashing this much holds up the node for well under a millisecond. */
export const READ_BYTES = 256 * 1024;
const WRITE_BUFFER_BYTES = 4 * MIB;
/** Flushing as it goes keeps the last flush short, and with it any commit that waits for the same disk. */
const FLUSH_BYTES = 16 * MIB;
/** Left free for the database, which could otherwise not even store the alert. */
const RESERVE_BYTES = 32 * MIB;
/** How long a file that nothing refers to is kept for the call that is about to. */
const GRACE_MS = 3_600_000;

export function isDiskFull(error: unknown): boolean {
  return ["ENOSPC", "EDQUOT", "EFBIG", "disk_full"].includes(systemCode(error) ?? "");
}

export function noRoom(): RigError {
  return new RigError("disk_full", "The home's disk has no room for the attachments.", "Free some space there.");
}

/**
 * The files in the home. `attachments/SHA256/NAME` is what agents are shown: a hard link to the one copy, which is
 * `attachment-store/SHA256`. Anything else in that second folder is unfinished.
 */
export class FileStore {
  readonly #named: string;
  readonly #content: string;
  readonly #writing = new Set<string>();

  constructor(
    readonly home: string,
    private readonly clock: Clock,
  ) {
    this.#named = attachmentsFolder(home);
    this.#content = join(home, "attachment-store");
  }

  pathOf({ sha256, name }: Pick<StoredFile, "sha256" | "name">): string {
    return join(this.#named, sha256, name);
  }

  has({ sha256, size }: Pick<StoredFile, "sha256" | "size">): boolean {
    return statSync(join(this.#content, sha256), { throwIfNoEntry: false })?.size === size;
  }

  /** A read-only file does not stop every program from editing it. */
  async isIntact(sha256: string): Promise<boolean> {
    return (await hashInto(createHash("sha256"), this.read(sha256))).digest("hex") === sha256;
  }

  read(sha256: string, start = 0): Readable {
    return createReadStream(join(this.#content, sha256), { start, highWaterMark: READ_BYTES });
  }

  open(sha256: string): Promise<FileHandle> {
    return open(join(this.#content, sha256));
  }

  /** Where a file is put together. Each host has its own, so that none can spoil what another has sent. */
  partial(sha256: string, host: string): string {
    return join(this.#content, `${sha256}.${host}`);
  }

  scratch(): string {
    return join(this.#content, randomUUID());
  }

  async checkRoom(bytes: number): Promise<void> {
    await mkdir(this.#content, { recursive: true, mode: 0o700 });
    const { bavail, bsize } = await statfs(this.#content);
    if (bytes > 0 && bavail * bsize < bytes + RESERVE_BYTES) throw noRoom();
  }

  /** Writes `source` into `path` from `start` on and into `hash`, and resolves to the length that the file then has. */
  async write(path: string, source: Readable, hash: Hash, { start = 0, most = Infinity } = {}): Promise<number> {
    let length = start;
    this.#writing.add(path);
    try {
      const file = await open(path, constants.O_WRONLY | constants.O_CREAT, 0o600);
      const written = pipeline(
        source,
        file.createWriteStream({ start, highWaterMark: WRITE_BUFFER_BYTES, flush: true }),
      );
      let [flushedAt, flushing] = [start, Promise.resolve()];
      source.on("data", (chunk: Buffer) => {
        hash.update(chunk);
        length += chunk.length;
        if (length > most) source.destroy(new RangeError("it is longer than it may be"));
        if (length - flushedAt < FLUSH_BYTES) return;
        flushedAt = Infinity;
        flushing = file.datasync().then(() => {
          flushedAt = length;
        });
        flushing.catch((error) => source.destroy(error));
      });
      await written.finally(() => file.close());
      // A failed flush is reported only once.
      await flushing;
      return length;
    } finally {
      this.#writing.delete(path);
      source.destroy();
    }
  }

  /** Stores all of `source`, which may hold `most` bytes, under its SHA-256 or the one that it is `known` by. */
  async add(source: Readable, most: number, known?: string): Promise<Pick<StoredFile, "sha256" | "size">> {
    const [scratch, hash] = [this.scratch(), createHash("sha256")];
    try {
      const size = await this.write(scratch, source, hash, { most });
      const sha256 = known ?? hash.digest("hex");
      await this.install(scratch, sha256);
      return { sha256, size };
    } finally {
      await rm(scratch, { force: true });
    }
  }

  /** Makes the flushed file at `path` the one copy. It takes the place of an earlier one, which may have been edited. */
  async install(path: string, sha256: string): Promise<void> {
    await chmod(path, 0o400);
    this.#touch(path);
    await rename(path, join(this.#content, sha256));
    await syncFolder(this.#content);
    for (const name of await namesIn(join(this.#named, sha256))) await this.name({ sha256, name });
  }

  /** Makes `pathOf(file)` the stored copy. */
  async name(file: Pick<StoredFile, "sha256" | "name">): Promise<void> {
    const [path, content, scratch] = [this.pathOf(file), join(this.#content, file.sha256), this.scratch()];
    this.#touch(content);
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await link(content, scratch);
    // A rename onto another link to the same file leaves both.
    await rename(scratch, path).finally(() => rm(scratch, { force: true }));
    await Promise.all([dirname(path), this.#named].map(syncFolder));
  }

  /** The names of all entries, each of which begins with its SHA-256 if it has one. */
  entries(): Promise<string[]> {
    return namesIn(this.#content);
  }

  /**
   * Deletes entries that nothing refers to. They are out of reach before it yields, so that nothing can begin to. One
   * that was taken lately is spared, unless `usedAt` says that the call which took it has come and gone.
   */
  async remove(entries: string[], usedAt: ReadonlyMap<string, number>): Promise<void> {
    const doomed = entries.flatMap((entry) => {
      const path = join(this.#content, entry);
      const touchedAt = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
      const settledAt = Math.max(this.clock.now() - GRACE_MS, usedAt.get(entry) ?? 0);
      if (this.#writing.has(path) || Math.round(touchedAt) > settledAt) return [];
      return [...(isSha256(entry) ? [join(this.#named, entry)] : []), path].filter(existsSync).map((each) => {
        const scratch = this.scratch();
        renameSync(each, scratch);
        return scratch;
      });
    });
    for (const path of doomed) await rm(path, { recursive: true, force: true });
  }

  #touch(path: string): void {
    const now = new Date(this.clock.now());
    utimesSync(path, now, now);
  }
}

export async function hashInto(hash: Hash, source: Readable): Promise<Hash> {
  for await (const chunk of source) hash.update(chunk);
  return hash;
}

export async function sizeOf(path: string): Promise<number> {
  return (await stat(path).catch(ifMissing))?.size ?? 0;
}

async function namesIn(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(ifMissing)) ?? [];
}

export function ifMissing(error: unknown): undefined {
  if (systemCode(error) !== "ENOENT") throw error;
  return undefined;
}

async function syncFolder(path: string): Promise<void> {
  const folder = await open(path);
  await folder.sync().finally(() => folder.close());
}
