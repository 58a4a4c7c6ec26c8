import { constants } from "node:fs";
import { type FileHandle, open, realpath, stat } from "node:fs/promises";
import { basename, dirname, isAbsolute, sep } from "node:path";
import { RigError, systemCode } from "../../api/errors.js";
import { attachmentsFolder } from "../../api/home.js";
import { LIMITS, MIB } from "../../api/limits.js";
import { isDescriptorPath } from "../../base/descriptor-path.js";
import { isSeatsOwn } from "../../base/is-within.js";
import type { FileStore } from "./file-store.js";
import { checkCount, checkFileSize, isSha256, type StoredFile, safeName } from "./files.js";

const SAVE_IT = "Save it to a file, and attach that.";
/** A smaller file is simply read, which also suits those of /proc and /sys, whose sizes mean nothing. */
const LARGE_BYTES = MIB;

/** What a seat may attach when nobody has approved the call. */
export interface Confinement {
  folder: string;
  wasSent(sha256: string): Promise<boolean>;
}

interface Source {
  path: string;
  handle: FileHandle;
}

/** Copies files into the store. All are checked before any is read. */
export async function takeFiles(
  store: FileStore,
  paths: string[],
  directory: string,
  { confinement, signal }: { confinement?: Confinement | undefined; signal?: AbortSignal } = {},
): Promise<StoredFile[]> {
  checkCount(paths.length);
  const sources: Source[] = [];
  try {
    // Not `resolve`, which would drop `link/..` without following the link.
    for (const path of new Set(paths.map((each) => (isAbsolute(each) ? each : `${directory}${sep}${each}`))))
      sources.push(await openSource(path, store.home, confinement));
    const files: StoredFile[] = [];
    for (const { path, handle } of sources) {
      // It may have grown since it was opened, and may go on growing.
      const { size } = await handle.stat();
      checkFileSize(path, size);
      await store.checkRoom(size);
      const content = await (size >= LARGE_BYTES
        ? store.copy(handle, signal)
        : store.add(handle.createReadStream({ signal }), LIMITS.attachmentBytes)
      ).catch((error) => {
        if (error instanceof RangeError) checkFileSize(path, Infinity);
        throw error;
      });
      checkFileSize(path, content.size);
      const file = { name: safeName(basename(path)), size: content.size, sha256: content.sha256 };
      await store.name(file);
      files.push(file);
    }
    return files;
  } finally {
    await Promise.all(sources.map(({ handle }) => handle.close()));
  }
}

async function openSource(path: string, home: string, confinement: Confinement | undefined): Promise<Source> {
  if (path.includes("\0")) throw notFound(path);
  if (isDescriptorPath(path)) throw notRegular(path, SAVE_IT);
  const real = await realpath(path).catch((error) => {
    throw systemCode(error) === "ENOENT" ? notFound(path) : RigError.from(error);
  });
  if (confinement && !(await isAllowed(real, home, confinement))) throw outside(path, confinement);
  const seen = await stat(real);
  if (!seen.isFile()) throw notRegular(path, seen.isDirectory() ? "Pack it with `tar`, and attach that." : SAVE_IT);
  checkFileSize(path, seen.size);
  // Without O_NONBLOCK, a pipe that has taken the file's place would hold one of the node's threads for ever.
  const handle = await open(real, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    // A link may have taken the place of a folder on the way since it was checked.
    const [opened, now] = [await handle.stat(), await realpath(real)];
    if (now === real && opened.isFile() && opened.ino === (await stat(now)).ino) return { path, handle };
    throw new RigError("invalid_argument", `${path} was replaced while it was being opened.`, "Try again.");
  } catch (error) {
    await handle.close();
    throw error;
  }
}

async function isAllowed(real: string, home: string, { folder, wasSent }: Confinement): Promise<boolean> {
  const [realHome, own] = await Promise.all([realpath(home), realpath(folder)]);
  const sha256 = basename(dirname(real));
  if (isSha256(sha256) && dirname(dirname(real)) === attachmentsFolder(realHome)) return wasSent(sha256);
  // The home holds the host's key.
  return isSeatsOwn(real, own, realHome);
}

function notRegular(path: string, hint: string): RigError {
  return new RigError("invalid_argument", `${path} is not a regular file.`, hint);
}

function notFound(path: string): RigError {
  return new RigError("file_not_found", `There is no file ${safePath(path)} to attach.`, "Check the path.");
}

function safePath(path: string): string {
  return path.slice(0, 300).split(sep).map(safeName).join(sep);
}

function outside(path: string, { folder }: Confinement): RigError {
  return new RigError(
    "unauthorized",
    `${safePath(path)} is neither in your folder nor a file that you were sent, once its links are followed.`,
    `Copy it into ${folder} first.`,
  );
}
