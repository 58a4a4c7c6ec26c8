import type { OutgoingHttpHeaders } from "node:http";
import type { NodeClient } from "../../api/client/node-client.js";
import { RigError } from "../../api/errors.js";
import { ViewRpc } from "../../api/services.js";
import { imageType, type Params } from "./protocol.js";

interface OpenFile {
  headers: OutgoingHttpHeaders;
  pieces: AsyncIterable<Uint8Array>;
}

/**
 * An attachment, from this host if it is here and else from `host`. An agent wrote it, and the page's origin can act as
 * the operator, so it is served as a plain image or as a download, and in either case sandboxed.
 */
export async function openFile(client: NodeClient, params: Params): Promise<OpenFile> {
  const { sha256, name = "" } = params;
  const size = Number(params.size) || 0;
  let host: string | undefined;
  const read = async (offset: number): Promise<Uint8Array> =>
    (await client.call(ViewRpc.file, { sha256, size, offset }, { host })).data;
  const first = await read(0).catch((error) => {
    if (RigError.from(error).code !== "attachment_lost") throw error;
    host = params.host;
    return read(0);
  });

  async function* pieces(): AsyncGenerator<Uint8Array> {
    for (let piece = first, sent = 0; piece.length > 0; piece = await read(sent)) {
      yield piece;
      sent += piece.length;
      if (sent >= size) return;
    }
  }
  const type = imageType(name);
  // RFC 8187 allows fewer characters than a URL does.
  const encoded = encodeURIComponent(name).replace(/['()*]/g, (each) => `%${each.charCodeAt(0).toString(16)}`);
  const headers = {
    "Content-Type": type ?? "application/octet-stream",
    "Content-Length": size,
    "Content-Disposition": `${type ? "inline" : "attachment"}; filename*=UTF-8''${encoded}`,
    "Content-Security-Policy": "sandbox; default-src 'none'; frame-ancestors 'none'",
  };
  return { headers, pieces: pieces() };
}
