import { describe, expect, test } from "vitest";
import { bodiesAt, isDrained, linksOf, SEATS, tablesOf } from "../faults/observe.js";
import { linkedPair, stubHost } from "../faults/support.js";
import { changeItem, createItem, handOffItem, send, showItem } from "../support/calls.js";
import { DATABASES } from "../support/host.js";
import { onDatabaseOf } from "./support.js";

const [SEAT] = SEATS;
const DAY_MS = 86_400_000;

async function archived(host, source) {
  const { archive } = await tablesOf(host, ["archive"]);
  return archive.flatMap((row) => (row.source === source ? row.key.split("@")[0] : [])).sort();
}

/** Starts the host, and moves its clock on to its first sweep. */
async function startAndSweep(host) {
  host.shiftClock(0);
  await host.start();
  host.shiftClock(5000);
}

/** Restarts the host with no retention, and waits until its first sweep has passed items and messages. */
async function archiveEverything(host) {
  await host.stop();
  host.env.OPENRIG_RETENTION_DAYS = "0";
  await startAndSweep(host);
  await expect.poll(() => archived(host, "events"), { interval: 500 }).not.toEqual([]);
}

describe.each(DATABASES)("on the %s database", (database) => {
  test("what has been closed for 30 days is archived and can still be shown, and the rest stays", async () => {
    const host = await stubHost({ database });
    const client = host.client();
    const body = 'a NUL \0, a "quote" and a \\';
    for (const id of ["old", "recent", "open"]) await createItem(client, { id, destination: SEAT, body, nudge: false });
    const old = await changeItem(client, "old", { verb: "done", resultJson: '"123"' });
    await changeItem(client, "recent", { verb: "done" });
    for (const id of ["old", "recent"]) await send(client, SEAT, id, { id, verify: true });
    await send(client, "human@host", "unread", { id: "unread" });
    await host.stop();
    await onDatabaseOf(host, (sql) => {
      const age = `(case id when 'recent' then 29 else 31 end)::bigint * ${DAY_MS}`;
      return sql.unsafe(`
        update rigmesh.items set closed_at = closed_at - ${age}, created_at = created_at - (id = 'open')::int * ${age};
        update rigmesh.messages set updated_at = updated_at - ${age};
        update rigmesh.events set at = at - ${31 * DAY_MS} where seq = (select min(seq) from rigmesh.events)`);
    });
    await startAndSweep(host);

    await expect.poll(() => archived(host, "events"), { interval: 500 }).toHaveLength(1);
    expect([await archived(host, "items"), await archived(host, "messages")]).toEqual([["old"], ["old"]]);
    const { items, messages } = await tablesOf(host);
    expect(items.map(({ id }) => id).sort()).toEqual(["open", "recent"]);
    expect(messages.map(({ id }) => id).sort()).toEqual(["recent", "unread"]);
    expect(await showItem(client, "old")).toEqual(old);
  });
});

test("a message and an item that come again after they were archived are known", async () => {
  const { near, far } = await linkedPair();
  const [client, farClient] = [near.client(), far.client()];
  await far.stop();
  await send(client, `${SEAT}@far`, "once", { id: "message", waitMs: 0 });
  await createItem(client, { id: "item", destination: `${SEAT}@far`, body: "once", nudge: false, waitMs: 0 });
  await near.json(["backup", "old.gz"]);
  await far.start();
  await expect.poll(() => isDrained(client)).toBe(true);
  await changeItem(farClient, "item", { verb: "done" });
  await expect.poll(() => isDrained(farClient)).toBe(true);
  await archiveEverything(far);

  await near.json(["backup", "restore", "old.gz"]);
  await near.json(["outbox", "release"]);
  await send(client, `${SEAT}@far`, "last", { verify: true });
  await expect.poll(() => bodiesAt(far).at(-1)).toBe("last");
  expect(bodiesAt(far)).toEqual(["once", "last"]);
  expect((await showItem(farClient, "item")).state).toBe("done");
  await expect.poll(async () => (await showItem(client, "item")).state).toBe("done");
});

test("work comes back from the archive when its handoff is refused that late", async () => {
  const { near, far } = await linkedPair();
  const client = near.client({ seat: SEAT });
  await far.stop();
  await expect.poll(async () => (await linksOf(client))[0].status).toBe("down");
  await createItem(client, { id: "work", destination: SEAT, body: "work" });
  await changeItem(client, "work", { verb: "claim" });
  await handOffItem(client, "work", { to: "p-nobody@r@far" });
  await archiveEverything(near);
  expect(await archived(near, "items")).toEqual(["work"]);

  await far.start();
  await expect.poll(() => showItem(client, "work")).toMatchObject({ state: "in-progress", claimedBy: SEAT });
  expect(await changeItem(client, "work", { verb: "done" })).toMatchObject({ state: "done" });
});
