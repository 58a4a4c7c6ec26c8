import type { IncomingMessage } from "node:http";
import { RigError } from "../../api/errors.js";
import { formatBytes, LIMITS, MIB } from "../../api/limits.js";

/** Of the rest of a refused body. It is read and dropped, or the sender would see a reset instead of the answer. */
const DROPPED_BYTES = 16 * MIB;

export const TOO_LARGE = new RigError(
  "limit_exceeded",
  `The payload is over the limit of ${formatBytes(LIMITS.bodyBytes)}.`,
  "Send an id or an address, and let the work fetch the rest.",
);
export const TOO_SLOW = new RigError(
  "timeout",
  `The payload did not arrive within ${LIMITS.hookReadMs / 1000} s.`,
  "Send it again.",
);
export const TOO_MANY = new RigError("limit_exceeded", "Too many webhooks are arriving at once.", "Try again shortly.");

interface Reader {
  bytes: number;
  refuse(error: RigError): void;
}

/** Reads the bodies of requests that anyone may send, in bounded time and memory. */
export class Bodies {
  /** Oldest first. */
  readonly #readers = new Set<Reader>();
  #bytes = 0;

  read(request: IncomingMessage): Promise<Buffer | RigError> {
    return new Promise((resolve) => {
      const chunks: Buffer[] = [];
      let dropped = 0;
      const end = (outcome: Buffer | RigError): void => {
        if (this.#readers.delete(reader)) this.#bytes -= reader.bytes;
        chunks.length = 0;
        resolve(outcome);
      };
      const reader: Reader = { bytes: 0, refuse: end };
      const deadline = setTimeout(() => {
        // One that was refused earlier has had its answer, and is still sending.
        if (this.#readers.has(reader)) end(TOO_SLOW);
        else request.socket.destroy();
      }, LIMITS.hookReadMs);
      this.#readers.add(reader);
      if (Number(request.headers["content-length"]) > LIMITS.bodyBytes) end(TOO_LARGE);
      this.#makeRoom();
      request.on("data", (chunk: Buffer) => {
        if (!this.#readers.has(reader)) {
          dropped += chunk.length;
          if (dropped > DROPPED_BYTES) request.socket.destroy();
          return;
        }
        chunks.push(chunk);
        reader.bytes += chunk.length;
        this.#bytes += chunk.length;
        if (reader.bytes > LIMITS.bodyBytes) end(TOO_LARGE);
        this.#makeRoom();
      });
      request.on("end", () => end(Buffer.concat(chunks)));
      request.on("close", () => {
        clearTimeout(deadline);
        end(TOO_SLOW);
      });
    });
  }

  /** The slowest give way, so that senders who never finish cannot keep out one who does. */
  #makeRoom(): void {
    for (const oldest of this.#readers) {
      if (this.#readers.size <= LIMITS.hooksAtOnce && this.#bytes <= LIMITS.hookBytesAtOnce) return;
      oldest.refuse(TOO_MANY);
    }
  }
}
