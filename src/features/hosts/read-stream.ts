import type { Socket } from "node:net";
import { addAbortSignal } from "node:stream";
import { systemCode } from "../../api/errors.js";
import type { Link } from "./link.js";
import { lost } from "./wire.js";

/** A connection can stall while the link beside it is well. */
export const STALL_MS = 60_000;

/**
 * Calls `read` with a stream of the peer's, and rejects with `host_unreachable` if that breaks or stalls. This side
 * closes last: if the sender could, a relay might get a reset before it had passed everything on.
 */
export async function readStream<T>(
  link: Pick<Link, "openStream">,
  name: string,
  request: Buffer,
  signal: AbortSignal,
  read: (stream: Socket) => Promise<T>,
): Promise<T> {
  signal.throwIfAborted();
  const stream = addAbortSignal(signal, await link.openStream(name, request));
  stream.on("timeout", () => stream.destroy(lost("The stream has stalled."))).setTimeout(STALL_MS);
  try {
    return await read(stream);
  } catch (error) {
    const code = systemCode(error) ?? "";
    const isBroken = /^(ECONN|EPIPE|ETIMEDOUT|E\w+UNREACH|ERR_SSL|ERR_STREAM_PREMATURE)/.test(code);
    throw isBroken ? lost(`A stream from it broke (${code}).`) : error;
  } finally {
    stream.destroy();
  }
}
