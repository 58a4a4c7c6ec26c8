import { createHash, type Hash, randomUUID } from "node:crypto";
import { constants, existsSync, renameSync, statSync, utimesSync } from "node:fs";
import { chmod, copyFile, type FileHandle, link, mkdir, open, readdir, rename, rm, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Readable } from "node:stream";
import { ifMissing, isDiskFull, RigError } from "../../api/errors.js";
import { attachmentsFolder } from "../../api/home.js";
import type { Clock } from "../../base/clock.js";
import { freeBytes, RESERVE_BYTES } from "../../platform/files/free-space.js";
import { hashFile, readBlocks, type Span, writeBlocks } from "./blocks.js";
import { isSha256, type StoredFile } from "./files.js";

/** How long a file that nothing refers to is kept for the call that is about to. */
const GRACE_MS = 3_600_000;

type Content = Pick<StoredFile, "sha256" | "size">;

function noRoom(): RigError {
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

  has({ sha256, size }: Content): boolean {
    return statSync(join(this.#content, sha256), { throwIfNoEntry: false })?.size === size;
  }

  /** A read-only file does not stop every program from editing it. */
  async isIntact(sha256: string): Promise<boolean> {
    return (await this.digest(sha256)) === sha256;
  }

  /** The SHA-256 of `prefix` followed by the file. */
  async digest(sha256: string, prefix = ""): Promise<string> {
    return (await hashFile(join(this.#content, sha256), { hash: createHash("sha256").update(prefix) })).digest("hex");
  }

  /** A block is overwritten once the next is asked for. */
  read(sha256: string, start: number): AsyncGenerator<Buffer> {
    return readBlocks(join(this.#content, sha256), { start });
  }

  open(sha256: string): Promise<FileHandle> {
    return open(join(this.#content, sha256));
  }

  /** Where a file is put together. Each host has its own, so that none can spoil what another has sent. */
  partial(sha256: string, host: string): string {
    return join(this.#content, `${sha256}.${host}`);
  }

  #scratch(): string {
    return join(this.#content, randomUUID());
  }

  async checkRoom(bytes: number): Promise<void> {
    await mkdir(this.#content, { recursive: true, mode: 0o700 });
    if (bytes > 0 && (await freeBytes(this.#content)) < bytes + RESERVE_BYTES) throw noRoom();
  }

  /** As `writeBlocks`, for a file of the store. */
  write(path: string, source: Readable, hash: Hash, span: Span): Promise<number> {
    return this.#whileWriting(path, () => writeBlocks(path, source, hash, span)).finally(() => source.destroy());
  }

  /** Stores all of `source`, which may hold `most` bytes, under its SHA-256 or the one that it is `known` by. */
  add(source: Readable, most: number, known?: string): Promise<Content> {
    return this.#add(async (path) => {
      const hash = createHash("sha256");
      const size = await writeBlocks(path, source, hash, { end: most });
      return { sha256: known ?? hash.digest("hex"), size };
    }).finally(() => source.destroy());
  }

  /**
   * Stores an open file. The system copies it, or clones it where the file system can. It is the copy that is hashed,
   * since the original may change meanwhile.
   */
  copy(source: FileHandle, signal: AbortSignal | undefined): Promise<Content> {
    return this.#add(async (path) => {
      await copyFile(`/dev/fd/${source.fd}`, path, constants.COPYFILE_FICLONE);
      await chmod(path, 0o600);
      const [hash, size] = await Promise.all([hashFile(path, { signal }), sizeOf(path), flush(path)]);
      return { sha256: hash.digest("hex"), size };
    });
  }

  /** `fill` writes and flushes the file that it is given. */
  #add(fill: (path: string) => Promise<Content>): Promise<Content> {
    const path = this.#scratch();
    return this.#whileWriting(path, async () => {
      const content = await fill(path);
      await this.install(path, content.sha256);
      return content;
    }).finally(() => rm(path, { force: true }));
  }

  async #whileWriting<T>(path: string, work: () => Promise<T>): Promise<T> {
    this.#writing.add(path);
    try {
      return await work();
    } catch (error) {
      throw isDiskFull(error) ? noRoom() : error;
    } finally {
      this.#writing.delete(path);
    }
  }

  /** Makes the flushed file at `path` the one copy. It takes the place of an earlier one, which may have been edited. */
  async install(path: string, sha256: string): Promise<void> {
    await chmod(path, 0o400);
    this.#touch(path);
    await rename(path, join(this.#content, sha256));
    await flush(this.#content);
    for (const name of await namesIn(join(this.#named, sha256))) await this.name({ sha256, name });
  }

  /** Makes `pathOf(file)` the stored copy. */
  async name(file: Pick<StoredFile, "sha256" | "name">): Promise<void> {
    const [path, content, scratch] = [this.pathOf(file), join(this.#content, file.sha256), this.#scratch()];
    this.#touch(content);
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await link(content, scratch);
    // A rename onto another link to the same file leaves both.
    await rename(scratch, path).finally(() => rm(scratch, { force: true }));
    await Promise.all([dirname(path), this.#named].map(flush));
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
        const scratch = this.#scratch();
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

export async function sizeOf(path: string): Promise<number> {
  return (await stat(path).catch(ifMissing))?.size ?? 0;
}

async function namesIn(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(ifMissing)) ?? [];
}

/** Of a file, or of a folder's list of names. */
async function flush(path: string): Promise<void> {
  const handle = await open(path);
  await handle.sync().finally(() => handle.close());
}
