import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, type Rig } from "../src/clients/library/library.js";
import type { Host } from "../test/support/host.js";
import { upStubs } from "../test/support/seats.js";
import { graphileWorker } from "./baselines.js";
import { BODY, elapsedMs, inParallel, percentile, type Section, upMany, withHosts } from "./measure.js";

/** Says on a socket that it has read an item, and then answers. */
const READER = `
const bell = require("node:net").connect(process.argv[1]);
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  bell.write("x");
  console.log(JSON.stringify({ id: JSON.parse(line).id, output: null }));
});`;

/** Resolves once the last answer is committed. */
async function cycle(rig: Rig, seat: string, total: number): Promise<void> {
  let left = total;
  const worker = await rig.work(seat, () => void (--left === 0 && worker.stop()), { concurrency: 1000 });
  await Promise.all([inParallel(total, 500, () => rig.queue.create({ destination: seat, body: BODY })), worker.done]);
}

async function pickUpMs(host: Host, rig: Rig): Promise<number> {
  const path = join(host.folder, "bell.sock");
  const server = createServer().listen(path);
  const [[bell]] = await Promise.all([
    once(server, "connection"),
    upStubs(host, "resident", [{ id: "main", runtime: "worker", command: [process.execPath, "-e", READER, path] }]),
  ]);
  const times: number[] = [];
  for (let run = 0; run < 400; run++) {
    const create = (): Promise<unknown> => rig.queue.create({ destination: "dev-main@resident", body: BODY });
    times.push(await elapsedMs(() => Promise.all([once(bell, "data"), create()])));
    // Until the worker is idle again.
    await sleep(15);
  }
  bell.destroy();
  server.close();
  return percentile(times.slice(100), 0.5);
}

export const section: Section = (database) =>
  withHosts(1, database, async function* ([host]) {
    const rig = connect({ env: host.env });
    const peer = database === "server" ? await graphileWorker() : undefined;
    await upMany(host, "bench", 1, "terminal");
    await cycle(rig, "dev-s0@bench", 5000);
    yield {
      name: "create, claim and finish through the library",
      value: 25_000_000 / (await elapsedMs(() => cycle(rig, "dev-s0@bench", 25_000))),
      unit: "/s",
      ...(peer && { target: { atLeast: 5000 }, versus: { name: "graphile-worker", value: peer.cycles } }),
    };
    yield {
      name: "create until an idle resident worker reads it, p50",
      value: await pickUpMs(host, rig),
      unit: "ms",
      target: { atMost: 5 },
    };
    await rig.close();
  });
