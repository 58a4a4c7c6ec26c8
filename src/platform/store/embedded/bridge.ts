import type { Socket } from "node:net";
import type { PGlite } from "@electric-sql/pglite";
import { LIMITS } from "../../../api/limits.js";

const TERMINATE = "X".charCodeAt(0);
/** Ends a query, or a batch of them. */
const SYNC = "S".charCodeAt(0);

/** The size of the PostgreSQL message at `start`, or of its header while that is incomplete. */
function sizeAt(bytes: Buffer, start: number): number {
  if (bytes.length - start < 5) return 5;
  // The startup message alone has no type byte, and begins with the high byte of its length.
  return bytes[start] === 0 ? bytes.readUInt32BE(start) : 1 + bytes.readUInt32BE(start + 1);
}

/** Where the whole messages from `start` on end, or the first Sync among them does. */
function endOfBatch(bytes: Buffer, start: number): number {
  let end = start;
  while (end + sizeAt(bytes, end) <= bytes.length && bytes[end] !== TERMINATE) {
    const type = bytes[end];
    end += sizeAt(bytes, end);
    if (type === SYNC) break;
  }
  return end;
}

/**
 * Lets PGlite answer one connection. It can only take whole messages. All that have arrived are answered in one write,
 * because a write for each message and row costs more than the query does. Once the answers fill a page, the remaining
 * queries wait until those are read.
 */
export function bridge(socket: Socket, db: Pick<PGlite, "execProtocolRawStream">): void {
  let waiting: Buffer[] = [];
  let missing = 0;
  // The bytes that it hands over are its own memory, so they are copied.
  const onRawData = (answer: Uint8Array): void => void socket.write(Buffer.from(answer));
  const isFull = (): boolean => socket.writableLength > LIMITS.pageBytes;

  const answer = (): void => {
    if (missing > 0 || isFull()) return;
    const bytes = Buffer.concat(waiting);
    let start = 0;
    socket.cork();
    for (let end = endOfBatch(bytes, 0); end > start && !isFull(); end = endOfBatch(bytes, start)) {
      // It runs to its end before it returns.
      void db.execProtocolRawStream(bytes.subarray(start, end), { syncToFs: false, onRawData });
      start = end;
    }
    socket.uncork();
    waiting = [bytes.subarray(start)];
    missing = start + sizeAt(bytes, start) - bytes.length;
    if (bytes[start] === TERMINATE) socket.end();
  };

  socket.on("error", () => socket.destroy());
  socket.on("drain", answer);
  socket.on("data", (chunk: Buffer) => {
    waiting.push(chunk);
    missing -= chunk.length;
    answer();
  });
}
