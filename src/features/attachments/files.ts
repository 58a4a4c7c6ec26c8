import { RigError } from "../../api/errors.js";
import type { StoredFile } from "../../api/gen/rigmesh/v1/attachments.js";
import { formatBytes, LIMITS } from "../../api/limits.js";

export type { StoredFile };

const NAME_BYTES = 255;
/** What would let a name leave its folder, or pass for another line of a message. */
const UNSAFE = /[/\p{Cc}\p{Zl}\p{Zp}]/gu;

export function safeName(name: string): string {
  return name.replace(UNSAFE, "_");
}

export function isSha256(text: string): boolean {
  return /^[0-9a-f]{64}$/.test(text);
}

export function isSafeName(name: string): boolean {
  return !["", ".", ".."].includes(name) && safeName(name) === name && Buffer.byteLength(name) <= NAME_BYTES;
}

export function checkCount(count: number): void {
  if (count <= LIMITS.attachments) return;
  throw new RigError(
    "limit_exceeded",
    `${count} files are over the limit of ${LIMITS.attachments} attachments.`,
    "Pack them into one archive, and attach that.",
    { limit: LIMITS.attachments },
  );
}

export function checkFileSize(name: string, size: number): void {
  if (size <= LIMITS.attachmentBytes) return;
  throw new RigError(
    "limit_exceeded",
    `${name} is over the limit of ${formatBytes(LIMITS.attachmentBytes)} for an attachment.`,
    "Compress it, or split it.",
    { limit: LIMITS.attachmentBytes },
  );
}

/** Checks a list from a caller or a peer, and gives it as it is stored: null if it is empty. */
export function checkFiles(files: StoredFile[] | null | undefined): StoredFile[] | null {
  if (!files?.length) return null;
  checkCount(files.length);
  return files.map(({ name, size, sha256 }) => {
    if (!isSafeName(name) || !isSha256(sha256)) {
      throw new RigError(
        "invalid_argument",
        `The attachment ${JSON.stringify(name.slice(0, 100))} has no plain file name, or no SHA-256.`,
        "Attach it with --attach.",
      );
    }
    checkFileSize(name, size);
    return { name, size, sha256 };
  });
}

export function sameFiles(a: StoredFile[] | null, b: StoredFile[] | null): boolean {
  const signature = (files: StoredFile[] | null): string =>
    JSON.stringify(files?.map(({ name, size, sha256 }) => [name, size, sha256]) ?? []);
  return a === b || signature(a) === signature(b);
}

export function totalSize(files: StoredFile[]): number {
  return files.reduce((sum, { size }) => sum + size, 0);
}

/** A file that its sender cannot supply, so that another try is of no use. */
export function fileLost(message: string): RigError {
  return new RigError("attachment_lost", message, "Attach it again.");
}
