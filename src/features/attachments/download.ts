import { createHash, randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import type { Socket } from "node:net";
import { FileRequest } from "../../api/gen/rigmesh/v1/attachments.js";
import { decode, encode } from "../../api/rpc.js";
import type { KeyedMutex } from "../../base/mutex.js";
import type { Link } from "../hosts/link.js";
import { readStream } from "../hosts/read-stream.js";
import type { StreamHandler } from "../hosts/streams.js";
import { lost } from "../hosts/wire.js";
import { hashFile } from "./blocks.js";
import { type FileStore, sizeOf } from "./file-store.js";
import { fileLost, isSha256, type StoredFile } from "./files.js";

export const FILE_STREAM = "attachment";

const DIGEST_LENGTH = 64;
/** Each file costs a few round trips before its first byte. */
const FILES_AT_ONCE = 4;

/** A peer to get files from. */
export interface Source {
  store: FileStore;
  link: Link;
  /** Shared by all who fetch, so that a file is not sent twice at once. */
  mutex: KeyedMutex;
  /** Whether the peer has sent us this file before, or we have sent it there. */
  isKnown(sha256: string): Promise<boolean>;
}

/** Serves the files for which `wasSentTo` holds. Any other gets the same answer as one that does not exist. */
export function serveFiles(
  store: FileStore,
  wasSentTo: (host: string, sha256: string) => Promise<boolean>,
): StreamHandler {
  return async (bytes, peer) => {
    const request = decode(FileRequest, bytes);
    const { sha256, offset, challenge } = request;
    if (!isSha256(sha256) || !(await wasSentTo(peer.id, sha256)) || !store.has(request))
      throw fileLost("The sender's host no longer has the file.");
    return async (stream) => {
      stream.resume();
      if (challenge !== undefined) return void stream.end(await store.digest(sha256, challenge));
      for await (const block of store.read(sha256, offset))
        await new Promise<void>((resolve, reject) =>
          stream.write(block, (error) => (error ? reject(error) : resolve())),
        );
      stream.end();
    };
  };
}

/** Resolves once each file is here under its name. It fetches only what this host lacks. */
export async function obtainAll(files: StoredFile[], source: Source, signal: AbortSignal): Promise<void> {
  const { store, link, mutex, isKnown } = source;
  const obtain = async (file: StoredFile): Promise<void> => {
    const here =
      store.has(file) &&
      (await ((await isKnown(file.sha256)) ? store.isIntact(file.sha256) : peerHas(store, link, file, signal)));
    if (!here) await download(store, link, file, signal);
    await store.name(file);
  };
  // The workers share one iterator.
  const waiting = files.values();
  const work = async (): Promise<void> => {
    for (const file of waiting) await mutex.run(`${file.sha256} ${link.peer.id}`, () => obtain(file));
  };
  const outcomes = await Promise.allSettled(Array.from({ length: FILES_AT_ONCE }, work));
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
}

/** Fetches what is missing of a file, checks the whole, and stores it. What has arrived is kept through a failure. */
async function download(store: FileStore, link: Link, file: StoredFile, signal: AbortSignal): Promise<void> {
  const { sha256, size } = file;
  const partial = store.partial(sha256, link.peer.id);
  const offset = await sizeOf(partial);
  const hash = createHash("sha256");
  if (offset > 0) await hashFile(partial, { hash, signal });
  await store.checkRoom(size - offset);
  const length = await ask(link, { sha256, size, offset }, signal, (stream) =>
    store.write(partial, stream, hash, { start: offset, end: size }),
  ).catch((error) => {
    if (error instanceof RangeError) return Infinity;
    throw error;
  });
  if (length < size) throw lost("The stream ended before the file did.");
  if (length === size && hash.digest("hex") === sha256) return store.install(partial, sha256);
  await rm(partial);
  // The part that was here already may be what was damaged, as by a power cut.
  if (offset > 0) return download(store, link, file, signal);
  throw fileLost(`${file.name} has changed on the sender's host since it was attached.`);
}

/**
 * Whether the peer has the same bytes as we do. Any peer can list our items, so naming a file's SHA-256 must not be
 * enough to have it shown to a seat, or handed back.
 */
async function peerHas(store: FileStore, link: Link, file: StoredFile, signal: AbortSignal): Promise<boolean> {
  const { sha256, size } = file;
  const challenge = randomUUID();
  const [ours, theirs] = await Promise.all([
    store.digest(sha256, challenge),
    ask(link, { sha256, size, offset: 0, challenge }, signal, async (stream) => {
      let text = "";
      for await (const chunk of stream) {
        text += chunk;
        if (text.length >= DIGEST_LENGTH) return text;
      }
      throw lost("The stream ended with no answer.");
    }),
  ]);
  return ours === theirs;
}

function ask<T>(
  link: Link,
  request: FileRequest,
  signal: AbortSignal,
  read: (stream: Socket) => Promise<T>,
): Promise<T> {
  return readStream(link, FILE_STREAM, encode(FileRequest, request), signal, read);
}
