import { setTimeout as sleep } from "node:timers/promises";
import { HostRpc } from "../src/api/services.js";
import type { Client } from "../src/clients/core/client.js";
import { createItem } from "../test/support/calls.js";
import { bareInserts, graphileWorker } from "./baselines.js";
import { BODY, elapsedMs, inParallel, perSecond, type Section, upMany, withHosts } from "./measure.js";

const STREAM_WINDOW = 2000;

export async function drained(client: Client): Promise<void> {
  while ((await client.call(HostRpc.list, {})).hosts.some(({ backlog }) => backlog > 0)) await sleep(20);
}

export const section: Section = (database) =>
  withHosts(2, database, async function* ([a, b]) {
    await Promise.all([upMany(a, "bench", 1), upMany(b, "bench", 1)]);
    const onServer = database === "server";
    const peer = onServer ? await graphileWorker() : undefined;
    const item = { destination: "dev-s0@bench", body: BODY };

    const single = a.client();
    yield {
      name: "creates, 32 callers, one RPC each",
      value: await perSecond(15_000, 32, () => createItem(single, item)),
      unit: "/s",
      target: { atLeast: onServer ? 3500 : 3000 },
      ...(peer && { versus: { name: "graphile-worker", value: peer.creates } }),
    };

    const streaming = a.client({ batch: true });
    yield {
      name: "streamed creates",
      value: await perSecond(50_000, STREAM_WINDOW, () => createItem(streaming, item)),
      unit: "/s",
      target: { atLeast: 15_000 },
      ...(onServer && { versus: { name: "a bare insert", value: await bareInserts() } }),
    };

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
  });
