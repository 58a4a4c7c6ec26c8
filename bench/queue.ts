import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "rigmesh";
import { HostRpc } from "../src/api/services.js";
import type { Client } from "../src/clients/core/client.js";
import { createItem } from "../test/support/calls.js";
import type { Host } from "../test/support/host.js";
import { peers } from "./baselines.js";
import { rateAndCost, withSql } from "./costs.js";
import {
  BODY,
  elapsedMs,
  inParallel,
  medianMs,
  perSecond,
  type Row,
  type Section,
  upMany,
  withHosts,
} from "./measure.js";

const STREAM_WINDOW = 2000;
const FILE_LINES = 50_000;

export async function drained(client: Client): Promise<void> {
  while ((await client.call(HostRpc.list, {})).hosts.some(({ backlog }) => backlog > 0)) await sleep(20);
}

/** A create cannot be faster than a call that touches no database, and then one synced commit of its body. */
async function leastForOneCreate(host: Host, client: Client): Promise<Row> {
  const call = await medianMs(5000, () => client.call(HostRpc.list, {}));
  const commit = await withSql(host.env.OPENRIG_DATABASE_URL, async (sql) => {
    await sql`create table bare (id int primary key, body text)`;
    return medianMs(5000, (id) => sql`insert into bare values (${id}, ${BODY})`);
  });
  const parts = [
    { name: "a call", value: call },
    { name: "a bare insert", value: commit },
  ];
  return { name: "  the least that it could take", value: call + commit, unit: "ms", parts };
}

export const section: Section = (database) =>
  withHosts(2, database, async function* ([a, b]) {
    await Promise.all([upMany(a, "bench", 1), upMany(b, "bench", 1)]);
    const onServer = database === "server";
    const item = { destination: "dev-s0@bench", body: BODY };

    const single = a.client();
    const streaming = a.client({ batch: true });
    // The peers have no consumer here, so neither do we: the nudge is stored, and waits for its seat.
    await upMany(a, "stopped", 1);
    await a.json(["down", "stopped"]);
    yield {
      name: "one create at a time, p50",
      value: await medianMs(5000, () => createItem(streaming, { destination: "dev-s0@stopped", body: BODY })),
      unit: "ms",
      ...(onServer && { target: { atMost: 0.45 }, versus: await peers.oneCreateMs() }),
    };
    if (onServer) yield await leastForOneCreate(a, streaming);
    yield {
      name: "the same while each nudge is delivered to a seat, p50",
      value: await medianMs(2000, () => createItem(streaming, item)),
      unit: "ms",
    };
    yield {
      name: "creates, 32 callers, one RPC each",
      value: await perSecond(15_000, 32, () => createItem(single, item)),
      unit: "/s",
      target: { atLeast: onServer ? 3500 : 3000 },
      ...(onServer && { versus: await peers.createsOf32Callers() }),
    };
    yield {
      name: "streamed creates, one call each",
      value: await perSecond(50_000, STREAM_WINDOW, () => createItem(streaming, item)),
      unit: "/s",
      target: { atLeast: 15_000 },
    };

    const rig = connect({ env: a.env });
    const createMany = (total: number): Promise<unknown> => rig.queue.createMany(Array(total).fill(item));
    await createMany(10_000);
    const bulk = {
      name: "bulk creates, with createMany",
      target: { atLeast: onServer ? 45_000 : 15_000 },
      ...(onServer && { versus: await peers.bulkCreates() }),
    };
    yield* rateAndCost([a], bulk, 50_000, () => createMany(50_000).finally(() => rig.close()));

    const file = a.write("items.jsonl", `${JSON.stringify(item)}\n`.repeat(FILE_LINES));
    const fromFile = (name: string, atLeast: number, ...flags: string[]): AsyncGenerator<Row> =>
      rateAndCost([a, b], { name, target: { atLeast } }, FILE_LINES, () =>
        a.json(["queue", "create", "--from-file", file, ...flags]).then(() => drained(streaming)),
      );
    yield* fromFile("rig queue create --from-file", 20_000);

    const across = async (total: number): Promise<void> => {
      await inParallel(total, STREAM_WINDOW, () => createItem(streaming, { ...item, host: b.id, waitMs: 0 }));
      await drained(streaming);
    };
    await across(5000);
    yield {
      name: "streamed creates across hosts, until stored there",
      value: 30_000_000 / (await elapsedMs(() => across(30_000))),
      unit: "/s",
      target: { atLeast: 7000 },
    };
    yield* fromFile("--from-file across hosts, until stored there", 10_000, "--host", b.id);
  });
