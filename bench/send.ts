import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { send } from "../test/support/calls.js";
import type { Host } from "../test/support/host.js";
import { upStubs } from "../test/support/seats.js";
import { BODY, commandRow, elapsedMs, percentile, perSecond, type Section, upMany, withHosts } from "./measure.js";

/** A seat's program that tells the benchmark, on a socket, when it has read the end of a paste. */
const WITNESS = `
  const socket = require("net").connect(process.argv[1]);
  process.stdout.write("\\x1b[?2004h");
  process.stdin.setRawMode(true).on("data", (bytes) => bytes.includes("[201~") && socket.write("."));`;

async function callToPaneMs(from: Host, to: Host, rig: string): Promise<number> {
  const path = join(to.folder, `${rig}.sock`);
  const server = createServer().listen(path);
  const connected = once(server, "connection");
  await upStubs(to, rig, [{ id: "w", command: [process.execPath, "-e", WITNESS, path] }]);
  const [socket] = await connected;
  const client = from.client();
  const times: number[] = [];
  for (let run = 0; run < 330; run++) {
    const arrived = once(socket, "data");
    let sent: Promise<unknown> | undefined;
    times.push(
      await elapsedMs(() => {
        sent = send(client, `dev-w@${rig}`, BODY, { host: to.id, verify: true });
        return arrived;
      }),
    );
    await sent;
  }
  socket.destroy();
  server.close();
  return percentile(times.slice(30), 0.5);
}

export const section: Section = (database) =>
  withHosts(2, database, async function* ([a, b]) {
    yield {
      name: "send call to bytes in the pane, p50",
      value: await callToPaneMs(a, a, "near"),
      unit: "ms",
      target: { atMost: 10 },
    };
    yield { name: "the same across hosts", value: await callToPaneMs(a, b, "far"), unit: "ms", target: { atMost: 15 } };

    await upMany(a, "crowd", 50);
    const client = a.client({ batch: true });
    const delivered = await perSecond(8000, 128, async (index) => {
      const { status } = await send(client, `dev-s${index % 32}@crowd`, BODY, { verify: true });
      if (status !== "delivered") throw new Error(`a message was ${status}`);
    });
    yield { name: "delivered sends, 32 seats", value: delivered, unit: "/s", target: { atLeast: 1500 } };
    const broadcast = await commandRow(
      a,
      "rig broadcast to 50 seats, until delivered",
      ["broadcast", BODY, "--rig", "crowd", "--verify"],
      { runs: 9 },
    );
    yield { ...broadcast, target: { atMost: 400 } };
  });
