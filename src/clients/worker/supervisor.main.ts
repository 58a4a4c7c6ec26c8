// Runs the resident workers that one node has launched. It ends once it has none, and that node has let go or died.
import type { ResidentWorker } from "../../api/work.js";
import { Client } from "../core/client.js";
import { PaneShell } from "./pane-shell.js";
import { ResidentSeat } from "./resident-seat.js";

const client = new Client({ batch: true });
const shells = new Set<PaneShell>();

function exitIfUnused(): void {
  if (shells.size === 0 && !process.connected) process.exit();
}

async function supervise(worker: ResidentWorker): Promise<void> {
  const shell = new PaneShell(worker.pane);
  shells.add(shell);
  try {
    if (await shell.claim()) await new ResidentSeat(client.forSeat(worker.env), worker, shell).run();
  } finally {
    shell.close();
    shells.delete(shell);
  }
}

process.on("message", (worker: ResidentWorker) =>
  supervise(worker)
    // One worker's fault must not end the others. This goes to the node's log.
    .catch(console.error)
    .finally(() => {
      process.send?.("ended", undefined, undefined, () => {});
      exitIfUnused();
    }),
);
process.on("disconnect", exitIfUnused);
for (const signal of ["SIGTERM", "SIGHUP", "SIGINT"]) {
  process.on(signal, () => {
    if (process.connected) process.disconnect();
    for (const shell of shells) shell.stop();
  });
}
