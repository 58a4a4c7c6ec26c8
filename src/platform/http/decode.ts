import { pipeline, type Transform } from "node:stream";
import { TextDecoder } from "node:util";
import { createBrotliDecompress, createGunzip, createInflate, createInflateRaw } from "node:zlib";
import { messageOf, RigError } from "../../api/errors.js";
import { formatBytes } from "../../api/limits.js";
import { badReply, type ReplyHead, type StreamedReply } from "./message.js";

const DECOMPRESSORS = new Map<string, (first: Buffer) => Transform>([
  ["gzip", () => createGunzip()],
  ["x-gzip", () => createGunzip()],
  ["br", () => createBrotliDecompress()],
  // Some servers leave out zlib's header, whose first byte ends in 8. Browsers and curl take both.
  ["deflate", ([first = 0]) => ((first & 0x0f) === 8 ? createInflate() : createInflateRaw())],
]);
const MOST_ENCODINGS = 5;
const BYTE_ORDER_MARKS = [
  ["efbbbf", "utf-8"],
  ["fffe", "utf-16le"],
  ["feff", "utf-16be"],
] as const;
const BINARY_TYPE = /^((image|audio|video|font)\/(?!.*(\+xml|mpegurl))|application\/(x-)?(pdf|zip|gzip|tar|protobuf)$)/;
const DOWNLOAD_HINT = "Save it to a file with a program such as curl, and pass on its path.";

async function* decompress(
  { request }: ReplyHead,
  packed: AsyncIterableIterator<Buffer>,
  encoding: string,
): AsyncIterableIterator<Buffer> {
  const first = await packed.next();
  // An answer with no body, such as a 204, may still name an encoding.
  if (first.done) return;
  const decompressor = DECOMPRESSORS.get(encoding)?.(first.value);
  if (!decompressor) {
    const hint = "Ask for gzip, deflate or br with the Accept-Encoding header.";
    throw badReply(request, `has the encoding ${JSON.stringify(encoding)}, which cannot be unpacked`, hint);
  }
  decompressor.write(first.value);
  try {
    yield* pipeline(packed, decompressor, () => {});
  } catch (error) {
    if (error instanceof RigError) throw error;
    const what = `is cut short or is not the ${encoding} that it claims to be (${messageOf(error)})`;
    throw badReply(request, what, "Try again, or check its server.", false);
  }
}

/** Undoes the encodings that the headers name, last first. */
export async function* unpack(head: ReplyHead, packed: AsyncIterableIterator<Buffer>): AsyncIterableIterator<Buffer> {
  const encodings = `${head.headers["content-encoding"] ?? ""},${head.headers["transfer-encoding"] ?? ""}`
    .toLowerCase()
    .split(/[\s,]+/)
    .filter((name) => !["", "identity", "none", "chunked"].includes(name));
  if (encodings.length > MOST_ENCODINGS) {
    throw badReply(head.request, `is packed more than ${MOST_ENCODINGS} times over`, "Check its server.");
  }
  yield* encodings.reduceRight((chunks, encoding) => decompress(head, chunks, encoding), packed);
}

/** Such as `application/json`, or empty. */
export function mediaType({ headers }: ReplyHead): string {
  return /^[^\s;,]*/.exec(headers["content-type"] ?? "")?.[0].toLowerCase() ?? "";
}

/** A byte order mark wins over the header, as in a browser. */
function decoderFor({ request, headers }: ReplyHead, start: Buffer): TextDecoder {
  const marked = BYTE_ORDER_MARKS.find(([mark]) => start.toString("hex", 0, 3).startsWith(mark))?.[1];
  const charset = marked ?? /;\s*charset\s*=\s*["']?([^\s"';,]+)/i.exec(headers["content-type"] ?? "")?.[1] ?? "utf-8";
  try {
    return new TextDecoder(charset, { fatal: true });
  } catch {
    throw badReply(request, `has the charset ${JSON.stringify(charset)}, which is not known`, DOWNLOAD_HINT);
  }
}

async function* decodeText(head: ReplyHead, chunks: AsyncIterable<Buffer> | Buffer[]): AsyncIterable<string> {
  const type = mediaType(head);
  let decoder: TextDecoder | undefined;
  const decode = (chunk?: Buffer): string => {
    try {
      // Only when it streams does Node 20 tell windows-1252 from Latin-1.
      return decoder?.decode(chunk, { stream: chunk !== undefined }) ?? "";
    } catch {
      throw badReply(
        head.request,
        `is not ${decoder?.encoding} text (its type is ${type || "not given"})`,
        DOWNLOAD_HINT,
      );
    }
  };
  for await (const chunk of chunks) {
    decoder ??= decoderFor(head, chunk);
    const text = BINARY_TYPE.test(type) ? undefined : decode(chunk);
    if (text === undefined || text.includes("\0")) {
      throw badReply(head.request, `is not text (its type is ${type || "not given"})`, DOWNLOAD_HINT);
    }
    yield text;
  }
  yield decode();
}

/** The text of a long-lived answer, as it arrives. The caller bounds what it keeps. */
export function streamText(reply: StreamedReply): AsyncIterable<string> {
  return decodeText(reply, reply.body);
}

export interface ReadOptions {
  /** Of the unpacked body. */
  maxBytes: number;
  /** Awaited before the bytes become text, so that a caller can bound its heap. */
  reserve?: ((bytes: number) => Promise<void>) | undefined;
}

/** The whole text of an answer. */
export async function readText(reply: StreamedReply, { maxBytes, reserve }: ReadOptions): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of reply.body) {
    bytes += chunk.length;
    if (bytes > maxBytes) {
      const { message, hint } = badReply(reply.request, `is over the limit of ${formatBytes(maxBytes)}`, DOWNLOAD_HINT);
      throw new RigError("limit_exceeded", message, hint, { limit: maxBytes, final: true });
    }
    chunks.push(chunk);
  }
  await reserve?.(bytes);
  let text = "";
  for await (const part of decodeText(reply, bytes > 0 ? [Buffer.concat(chunks)] : [])) text += part;
  return text;
}
