import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:net";
import { parentPort, workerData } from "node:worker_threads";
import { collectWhenIdle } from "../../../base/collect-when-idle.js";
import { bridge } from "./bridge.js";
import { type OpenOptions, onCrash, openPglite } from "./open.js";

/** What the thread tells the node. */
export type ThreadReport = "ready" | { gaveUp: string };

function report(message: ThreadReport): void {
  parentPort?.postMessage(message);
}

/** The node's first message names the folder, and its second says to stop. */
async function serve({ socket, ...options }: Omit<OpenOptions, "folder"> & { socket: string }): Promise<void> {
  const folder = new Promise<string>((resolve) => parentPort?.once("message", (first) => resolve(first.folder)));
  const db = await openPglite({ ...options, folder }, (line) => {
    const [, gaveUp] = /^[^[]*\[\d+\] (?:PANIC|FATAL): +(.*)/.exec(line) ?? [];
    if (gaveUp) report({ gaveUp });
  });
  onCrash(db, () => process.exit(1));
  rmSync(socket, { force: true });
  // There is one session, so a second connection would find itself inside the first one's transaction.
  const server = createServer((connection) => bridge(connection, db));
  server.maxConnections = 1;
  await once(server.listen(socket), "listening");
  parentPort?.once("message", async () => {
    await db.close();
    process.exit(0);
  });
  report("ready");
  collectWhenIdle();
}

void serve(workerData);
