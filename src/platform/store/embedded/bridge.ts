import type { Socket } from "node:net";
import type { PGlite } from "@electric-sql/pglite";

const TERMINATE = "X".charCodeAt(0);

/** The size of the PostgreSQL message at `start`, or of its header while that is incomplete. */
function sizeAt(bytes: Buffer, start: number): number {
  if (bytes.length - start < 5) return 5;
  // The startup message alone has no type byte, and begins with the high byte of its length.
  return bytes[start] === 0 ? bytes.readUInt32BE(start) : 1 + bytes.readUInt32BE(start + 1);
}

/**
 * Lets PGlite answer one connection. It can only take whole messages. All that have arrived go in together and are
 * answered in one write, because a write for each message and row costs more than the query does.
 */
export function bridge(socket: Socket, db: Pick<PGlite, "execProtocolRawStream">): void {
  let waiting: Buffer[] = [];
  let missing = 0;
  socket.on("error", () => socket.destroy());
  socket.on("data", (chunk: Buffer) => {
    waiting.push(chunk);
    missing -= chunk.length;
    if (missing > 0) return;

    const bytes = Buffer.concat(waiting);
    let end = 0;
    while (end + sizeAt(bytes, end) <= bytes.length && bytes[end] !== TERMINATE) end += sizeAt(bytes, end);
    waiting = [bytes.subarray(end)];
    missing = end + sizeAt(bytes, end) - bytes.length;

    socket.cork();
    // It runs to its end before it returns. The bytes that it hands over are its own memory, so they are copied.
    const onRawData = (answer: Uint8Array): void => void socket.write(Buffer.from(answer));
    if (end > 0) void db.execProtocolRawStream(bytes.subarray(0, end), { syncToFs: false, onRawData });
    socket.uncork();
    if (bytes[end] === TERMINATE) socket.end();
  });
}
