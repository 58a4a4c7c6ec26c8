import { setTimeout as sleep } from "node:timers/promises";
import { HostRpc } from "../src/api/services.js";
import type { Client } from "../src/clients/core/client.js";
import { connect } from "../src/clients/library/library.js";
import { createItem } from "../test/support/calls.js";
import { peers } from "./baselines.js";
import { BODY, elapsedMs, inParallel, medianMs, perSecond, type Section, upMany, withHosts } from "./measure.js";

const STREAM_WINDOW = 2000;
const FILE_LINES = 50_000;

export async function drained(client: Client): Promise<void> {
  while ((await client.call(HostRpc.list, {})).hosts.some(({ backlog }) => backlog > 0)) await sleep(20);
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
    yield {
      name: "bulk creates, with createMany",
      value: 50_000_000 / (await elapsedMs(() => createMany(50_000)).finally(() => rig.close())),
      unit: "/s",
      target: { atLeast: onServer ? 45_000 : 15_000 },
      ...(onServer && { versus: await peers.bulkCreates() }),
    };

    const file = a.write("items.jsonl", `${JSON.stringify(item)}\n`.repeat(FILE_LINES));
    const fromFile = async (...flags: string[]): Promise<number> => {
      const create = () => a.json(["queue", "create", "--from-file", file, ...flags]).then(() => drained(streaming));
      return (FILE_LINES * 1000) / (await elapsedMs(create));
    };
    yield { name: "rig queue create --from-file", value: await fromFile(), unit: "/s", target: { atLeast: 20_000 } };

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
    yield {
      name: "--from-file across hosts, until stored there",
      value: await fromFile("--host", b.id),
      unit: "/s",
      target: { atLeast: 10_000 },
    };
  });
