import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, type Rig } from "rigmesh";
import { procFile } from "../src/platform/process/processes.js";
import type { Host } from "../test/support/host.js";
import { upStubs } from "../test/support/seats.js";
import { peers } from "./baselines.js";
import { diskCost, rateAndCost } from "./costs.js";
import { BODY, elapsedMs, inParallel, percentile, type Row, type Section, upMany, withHosts } from "./measure.js";
import { sharedMemoryMb } from "./processes.js";

/** Says on a socket that it has read an item, and then answers. */
const READER = `
const bell = require("node:net").connect(process.argv[1]);
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  bell.write("x");
  console.log(JSON.stringify({ id: JSON.parse(line).id, output: null }));
});`;

const ECHO = `
import json, sys
for line in sys.stdin: print(json.dumps({"id": json.loads(line)["id"], "output": None}), flush=True)`;

const ITEMS = 25_000;
const RESIDENTS = 20;

/** Resolves once the last answer is committed. */
async function cycle(rig: Rig, seat: string, total: number): Promise<void> {
  let left = total;
  const worker = await rig.work(seat, () => void (--left === 0 && worker.stop()), { concurrency: 1000 });
  await Promise.all([rig.queue.createMany(Array(total).fill({ destination: seat, body: BODY })), worker.done]);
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

async function* residentPool(host: Host, rig: Rig): AsyncGenerator<Row> {
  const isSupervisor = (pid: number): boolean => procFile(pid, "cmdline").includes("supervisor");
  const before = new Set(host.processes().filter((pid) => !isSupervisor(pid)));
  const command = ["python3", "-c", ECHO];
  await upStubs(host, "pool", [{ id: "echo", runtime: "worker", command, replicas: RESIDENTS }]);
  const destination = "dev-echo@pool";
  const work = async (total: number): Promise<void> => {
    await inParallel(total, 500, () => rig.queue.create({ destination, body: BODY }));
    while ((await rig.queue.list({ destination, limit: 1 })).length > 0) await sleep(10);
  };
  await work(2000);
  const row = { name: `items through ${RESIDENTS} resident workers`, target: { atLeast: 3000 } };
  yield* rateAndCost([host], row, 10_000, () => work(10_000));

  const started = host.processes().filter((pid) => !before.has(pid));
  const isWorker = (pid: number): boolean => procFile(pid, "comm").startsWith("python");
  yield {
    name: "our memory for them, PSS",
    value: sharedMemoryMb(started.filter((pid) => !isWorker(pid))),
    unit: "MB",
    target: { atMost: 60 },
    versus: { name: "the workers themselves", value: sharedMemoryMb(started.filter(isWorker)) },
  };
}

export const section: Section = (database) =>
  withHosts(1, database, async function* ([host]) {
    const rig = connect({ env: host.env });
    const url = host.env.OPENRIG_DATABASE_URL;
    const others = url && (await peers.cycles(ITEMS));
    await upMany(host, "bench", 1, "terminal");
    await cycle(rig, "dev-s0@bench", 5000);
    const cycles = {
      name: "create, claim and finish through the library",
      ...(others && { target: { atLeast: others[0].value }, versus: others }),
    };
    yield* rateAndCost([host], cycles, ITEMS, () => cycle(rig, "dev-s0@bench", ITEMS));
    if (url)
      yield {
        name: "disk for a closed item, its events included",
        ...(await diskCost(url, ITEMS, () => cycle(rig, "dev-s0@bench", ITEMS))),
        unit: "KB",
        target: { atMost: 1.8 },
        versus: await peers.kilobytesOfFinishedJob(ITEMS),
      };
    yield {
      name: "create until an idle resident worker reads it, p50",
      value: await pickUpMs(host, rig),
      unit: "ms",
      target: { atMost: 5 },
    };
    yield* residentPool(host, rig);
    await rig.close();
  });
