import { RigError } from "../../api/errors.js";
import type { FilePieceRequest } from "../../api/gen/rigmesh/v1/views.js";
import { MIB } from "../../api/limits.js";
import type { FileStore } from "../attachments/file-store.js";
import { isSha256 } from "../attachments/files.js";

export async function readPiece(files: FileStore, { sha256, size, offset }: FilePieceRequest): Promise<Buffer> {
  if (!isSha256(sha256) || !files.has({ sha256, size }))
    throw new RigError("attachment_lost", "The file is not on this host.", "It is still on its way, or was archived.");
  const file = await files.open(sha256);
  const { buffer, bytesRead } = await file.read(Buffer.alloc(MIB), 0, MIB, offset).finally(() => file.close());
  return buffer.subarray(0, bytesRead);
}
