import { expect, test } from "vitest";
import { tablesOf } from "../faults/observe.js";
import { newHost } from "../faults/support.js";

const DAY_MS = 86_400_000;

test("by the node's clock, state expires unread, and the archive is pruned but for what an absent peer may repeat", async () => {
  const [host, peer] = await Promise.all([newHost({ env: { OPENRIG_ARCHIVE_DAYS: "10" } }), newHost()]);
  host.shiftClock(0);
  await Promise.all([host.start(), peer.start()]);
  await host.link(peer);
  await peer.stop();
  await host.json(["queue", "create", "--id", "old", "--destination", "human@host", "--body", "work"]);
  await host.json(["queue", "done", "old", "--result", "true"]);
  await host.json(["state", "put", "task", "key", "--payload", "1", "--ttl", "1h"]);
  const archived = async () => {
    const sources = (await tablesOf(host, ["archive"])).archive.map(({ source }) => source);
    return ["items", "state_records"].filter((source) => sources.includes(source));
  };

  host.shiftClock(DAY_MS);
  await expect.poll(archived, { interval: 200 }).toEqual(["state_records"]);
  host.shiftClock(31 * DAY_MS);
  await expect.poll(archived, { interval: 200 }).toEqual(["items"]);

  await host.json(["state", "put", "task", "key", "--payload", "2", "--ttl", "1h"]);
  host.shiftClock(32 * DAY_MS);
  await expect.poll(archived, { interval: 200 }).toEqual(["items", "state_records"]);
  host.shiftClock(50 * DAY_MS);
  await expect.poll(archived, { interval: 200 }).toEqual(["items"]);

  await host.json(["host", "rm", peer.id, "--force"]);
  host.shiftClock(51 * DAY_MS);
  await expect.poll(archived, { interval: 200 }).toEqual([]);
});
