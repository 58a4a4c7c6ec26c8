import postgres from "postgres";
import { describe, expect, onTestFinished, test } from "vitest";
import { MIB } from "../../src/api/limits.js";
import { NodeRpc, QueueRpc } from "../../src/api/services.js";
import { changeItem, createItem, listItems, send, showItem } from "../support/calls.js";
import { DATABASES } from "../support/host.js";
import { killNow } from "./cluster.js";
import { bodiesAt, isDrained, linksOf, paneOf, parseEnvelope, SEATS } from "./observe.js";
import { linkedPair, numbered, stubHost } from "./support.js";

const [SEAT] = SEATS;
const FAR_SEAT = `${SEAT}@far`;
const statusAt = async (client) => (await linksOf(client))[0].status;

describe.each(DATABASES)("on the %s database", (database) => {
  test("what is sent to a peer that is down arrives once and in order, though the sender is killed too", async () => {
    const { near, far } = await linkedPair({ database });
    const client = near.client();
    await far.kill();
    const bodies = numbered(30);
    for (const body of bodies) {
      expect(await send(client, FAR_SEAT, body, { waitMs: 0 })).toMatchObject({ ok: true, status: "queued" });
      await createItem(client, { destination: FAR_SEAT, body, nudge: false, waitMs: 0 });
    }
    await killNow(near);
    await Promise.all([near.start(), far.start()]);
    await expect.poll(() => isDrained(client)).toBe(true);
    await expect.poll(() => bodiesAt(far)).toEqual(bodies);
    expect((await listItems(far.client())).entries.map(({ body }) => body).reverse()).toEqual(bodies);
  });

  test("a node that is killed in the middle of its sends leaves one whole copy of each", async () => {
    const host = await stubHost({ database });
    const client = host.client({ batch: true });
    const bodies = numbered(80).map((name, index) => `${name} ${"x".repeat(index % 4 === 0 ? 30_000 : 10)}`);
    await Promise.all(bodies.map((body) => send(client, SEAT, body, { waitMs: 0 })));
    for (let kills = 0, seen = 0; kills < 3 && seen < bodies.length; kills++) {
      await expect.poll(() => paneOf(host, SEAT).length, { interval: 1 }).toBeGreaterThan(seen);
      await killNow(host);
      seen = paneOf(host, SEAT).length;
      await host.start();
    }
    await expect.poll(() => host.json(["outbox"])).toEqual([]);
    const outline = (body) => [body?.slice(0, 12), body?.length];
    await expect.poll(() => bodiesAt(host).map(outline)).toEqual(bodies.map(outline));
  });
});

// The embedded database's own memory would hide a node's growth, so the large backlog is the server's.
test.each(
  [
    ["embedded", 32, 640],
    ["server", 400, 400],
  ].filter(([database]) => DATABASES.includes(database)),
)(
  "on the %s database, a backlog of %i MiB drains with each node under %i MiB",
  async (database, count, mostMib) => {
    const { near, far, link } = await linkedPair({ database });
    const clients = [near.client(), far.client()];
    const text = "a body of one MiB ".padEnd(MIB - 16, ".");
    await link.cut();
    for (let index = 0; index < count; index++)
      await createItem(clients[0], {
        id: `big-${index}`,
        destination: FAR_SEAT,
        body: text + index,
        nudge: false,
        waitMs: 0,
      });

    const samples = [];
    const backlog = async () => {
      for (const client of clients) samples.push((await client.call(NodeRpc.status, {})).memoryBytes / MIB);
      return (await linksOf(clients[0]))[0].backlog;
    };
    await link.heal();
    await expect.poll(backlog, { timeout: 180_000, interval: 100 }).toBe(0);
    expect(Math.max(...samples)).toBeLessThan(mostMib);
    for (const index of [0, count - 1])
      expect((await showItem(clients[1], `big-${index}`)).body === text + index).toBe(true);
  },
  240_000,
);

test("a frozen peer is noticed, its sender is told `queued`, and it gets one copy when it thaws", async () => {
  const { near, far } = await linkedPair();
  process.kill(far.pid, "SIGSTOP");
  expect(await near.json(["send", FAR_SEAT, "while frozen"])).toMatchObject({ ok: true, status: "queued" });
  const client = near.client();
  await expect.poll(() => statusAt(client)).toBe("down");
  process.kill(far.pid, "SIGCONT");
  expect(await near.json(["send", FAR_SEAT, "thawed", "--verify"])).toMatchObject({ status: "delivered" });
  await expect.poll(() => bodiesAt(far)).toEqual(["while frozen", "thawed"]);
  const { stdout } = await far.rig(["events", "--json"]);
  expect(stdout).toContain("host.down");
});

test.each(DATABASES.includes("server") ? ["read_only_sql_transaction", "out_of_memory", "query_canceled"] : [])(
  "a peer whose database says %s does not refuse records, but takes them later",
  async (condition) => {
    const { near, far } = await linkedPair();
    const sql = postgres(far.env.OPENRIG_DATABASE_URL);
    onTestFinished(() => sql.end());
    await sql.unsafe(`
      create sequence tries;
      create function fail() returns trigger language plpgsql
        as $$ begin if nextval('tries') < 4 then raise ${condition}; end if; return null; end $$;
      create trigger fail before insert on rigmesh.messages execute function fail()`);
    expect(await send(near.client(), FAR_SEAT, "patient", { verify: true })).toMatchObject({ status: "delivered" });
    await expect.poll(() => bodiesAt(far)).toEqual(["patient"]);
  },
);

test("two callers who wait on one item that its host refuses are both refused", async () => {
  const { near } = await linkedPair();
  const client = near.client({ batch: true });
  const request = { id: "twice", destination: { seat: "p-nobody@r", host: "far" }, body: "work", waitMs: 20_000 };
  const outcomes = await Promise.allSettled([1, 2].map(() => client.call(QueueRpc.create, request)));
  expect(outcomes.map(({ reason }) => reason?.code)).toEqual(["unknown_destination_seat", "unknown_destination_seat"]);
});

test("a copy follows a change by a third host's operator, and the word of it is signed by the item's host", async () => {
  const { near, far } = await linkedPair();
  const third = await stubHost({ env: { OPENRIG_HOST_NAME: "third" } });
  await third.link(far);
  await far.json(["host", "allow", "third", "manage"]);
  const client = near.client({ seat: SEAT });
  await createItem(client, { id: "work", destination: FAR_SEAT, body: "work" });
  await changeItem(third.client(), "work", { verb: "done", resultJson: "[42]" }, { host: "far" });
  await expect.poll(async () => (await showItem(client, "work")).state).toBe("done");
  await expect
    .poll(() => paneOf(near, SEAT).map((text) => parseEnvelope(text).from))
    .toEqual([expect.stringMatching(/@far$/)]);
  expect(bodiesAt(near)).toEqual([expect.stringMatching(/^Queue item work is done .* Result: \[42\]$/)]);
});
