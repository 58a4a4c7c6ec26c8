// The peers, on the same server and at the best settings that their docs give. Neither keeps events, and
// graphile-worker deletes a job once it is finished.
import { Logger, makeWorkerUtils, run } from "graphile-worker";
import PgBoss from "pg-boss";
import { createDatabase } from "../test/support/postgres.js";
import { diskCost } from "./costs.js";
import { type Baseline, BODY, elapsedMs, inParallel, medianMs, perSecond } from "./measure.js";

const BATCH = 1000;
const QUEUE = "work";
const JOB = { body: BODY };
const batchOf = <T>(job: T): T[] => Array(BATCH).fill(job);

export interface Peer {
  addOne(): Promise<unknown>;
  addBatch(): Promise<unknown>;
  /** Takes and finishes `total` jobs, and resolves once the last is committed. */
  finish(total: number): Promise<void>;
  close(): Promise<void>;
}

async function graphileWorker(connectionString: string): Promise<Peer> {
  const logger = new Logger(() => () => {});
  const utils = await makeWorkerUtils({ connectionString, logger });
  await utils.migrate();
  const worker = { concurrentJobs: 24, maxPoolSize: 25, localQueue: { size: 500 }, completeJobBatchDelay: 0 };
  return {
    addOne: () => utils.addJob(QUEUE, JOB),
    addBatch: () => utils.addJobs(batchOf({ identifier: QUEUE, payload: JOB })),
    async finish(total) {
      let left = total;
      const taskList = { [QUEUE]: () => void (--left === 0 && runner.stop()) };
      const runner = await run({ connectionString, logger, noHandleSignals: true, taskList, preset: { worker } });
      await runner.promise;
    },
    close: async () => utils.release(),
  };
}

async function pgBoss(connectionString: string): Promise<Peer> {
  const boss = new PgBoss({ connectionString, supervise: false, schedule: false });
  await boss.start();
  await boss.createQueue(QUEUE);
  return {
    addOne: () => boss.send(QUEUE, JOB),
    addBatch: () => boss.insert(batchOf({ name: QUEUE, data: JOB })),
    async finish(total) {
      for (let left = total; left > 0; ) {
        const ids = (await boss.fetch(QUEUE, { batchSize: BATCH })).map(({ id }) => id);
        if (ids.length > 0) await boss.complete(QUEUE, ids);
        left -= ids.length;
      }
    },
    close: () => boss.stop({ graceful: false }),
  };
}

/** Measures each peer in a database of its own. */
async function ofPeers(measure: (peer: Peer, url: string) => Promise<number>): Promise<Baseline[]> {
  const baselines: Baseline[] = [];
  for (const [name, open] of [
    ["pg-boss", pgBoss],
    ["graphile-worker", graphileWorker],
  ] as const) {
    const url = await createDatabase(process.env.RIG_TEST_POSTGRES);
    const peer = await open(url);
    baselines.push({ name, value: await measure(peer, url).finally(() => peer.close()) });
  }
  return baselines;
}

async function cycle(peer: Peer, total: number): Promise<void> {
  await Promise.all([inParallel(total / BATCH, 1, () => peer.addBatch()), peer.finish(total)]);
}

export const peers = {
  oneCreateMs: () => ofPeers((peer) => medianMs(2000, () => peer.addOne())),
  createsOf32Callers: () => ofPeers((peer) => perSecond(5000, 32, () => peer.addOne())),
  bulkCreates: () => ofPeers(async (peer) => BATCH * (await perSecond(50, 2, () => peer.addBatch()))),
  /** Jobs a second that are added, taken and finished. */
  cycles: (total: number) =>
    ofPeers(async (peer) => {
      await cycle(peer, total / 5);
      return (total * 1000) / (await elapsedMs(() => cycle(peer, total)));
    }),
  kilobytesOfFinishedJob: (total: number) =>
    ofPeers(async (peer, url) => (await diskCost(url, total, () => cycle(peer, total))).value),
};
