import { resolve } from "node:path";
import { list } from "../fields.js";
import type { StoredFile } from "../gen/rigmesh/v1/attachments.js";
import { AttachmentRpc } from "../services.js";
import type { CallOptions, NodeClient } from "./node-client.js";

/** A call that has files may have to copy 100 GiB. */
export const WITH_FILES: CallOptions = { timeoutMs: 86_400_000 };

export const attach = {
  ...list("a file that goes with it; repeat it for more", { cli: "--attach <path>", tool: "Paths of files to send" }),
  keepsCommas: true,
};

/** Has this host store the files as they are now. `options` are those of the call that they are for. */
export async function takeFiles(
  client: NodeClient,
  paths: string[],
  options: CallOptions,
  folder = ".",
): Promise<StoredFile[]> {
  const { host: forHost, source, signal, start, unattended } = options;
  const request = { paths, directory: resolve(folder), forHost, unattended };
  return (
    await client.call(AttachmentRpc.take, request, { source, signal, ...(start === false && { start }), ...WITH_FILES })
  ).files;
}
