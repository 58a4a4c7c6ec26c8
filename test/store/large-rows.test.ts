import { gt } from "drizzle-orm";
import { expect, test } from "vitest";
import { memoryMb } from "../../bench/processes.js";
import { MIB } from "../../src/api/limits.js";
import { StateRpc } from "../../src/api/services.js";
import { archiveRows, pruneArchive } from "../../src/platform/store/archive.js";
import { EventLog } from "../../src/platform/store/events.js";
import { archive, events } from "../../src/platform/store/tables.js";
import { newHost, numbered } from "../faults/support.js";
import { changeItem, createItem } from "../support/calls.js";
import { DATABASES } from "../support/host.js";
import { upStubs } from "../support/seats.js";
import { openStore } from "./support.js";

const text = "x".repeat(MIB);

test("commits, pages of events, archive sweeps and pruning are each bounded by bytes", async () => {
  const { store } = await openStore(DATABASES.at(-1));
  const commitBytes = [];
  store.on("commit", ({ writtenBytes }) => commitBytes.push(writtenBytes));
  const insert = (tx, subject, text) =>
    tx.insert(events, { seq: tx.seq(), at: 0, kind: "test.wrote", subject, data: { text } });
  const operation = store.operation(async (tx, inputs) => inputs.map(({ name, text }) => insert(tx, name, text)));
  const names = numbered(20);
  await Promise.all(names.slice(0, 10).map((name) => operation({ name, text })));
  await Promise.all(names.slice(10).map((name) => store.write((tx) => insert(tx, name, text))));
  expect(Math.max(...commitBytes)).toBeLessThan(3 * MIB);
  expect((await store.db.select().from(events).orderBy(events.seq)).map(({ subject }) => subject)).toEqual(names);

  expect((await new EventLog(store).read({ after: 0, limit: 1000 })).events).toHaveLength(2);
  for (let round = 0; round < 2; round++)
    expect(await store.write((tx) => archiveRows(tx, events, gt(events.seq, 0), events.seq))).toBe(2);
  expect(await store.write((tx) => pruneArchive(tx, "events", Date.now() + 1))).toBe(2);
  expect(await store.db.$count(archive)).toBe(2);
});

test("a node with a heap of 96 MB takes 110 MiB of rows at once, backs them up and restores them", async () => {
  const host = await newHost({ database: "embedded", env: { NODE_OPTIONS: "--max-old-space-size=96" } });
  const client = (await host.start()).client({ batch: true });
  const payloadJson = JSON.stringify(text);
  const put = (key) => client.call(StateRpc.put, { writeId: `w${key}`, taskId: "large", key: `${key}`, payloadJson });
  await Promise.all(Array.from({ length: 110 }, (_, key) => put(key)));
  const { rows } = await host.json(["backup", "large.gz"]);
  expect((await host.json(["daemon", "status"])).pid).toBe(host.pid);
  expect(await host.json(["backup", "restore", "large.gz"])).toMatchObject({ rows });
  expect((await host.json(["state", "get", "large", "109"])).payload).toBe(text);
});

test("200 items of 1 MiB that are closed at once do not wait in the node's memory as answers", async () => {
  const host = await (await newHost({ database: DATABASES.at(-1) })).start();
  await upStubs(host, "shop", [{ id: "main", runtime: "stub" }]);
  const client = host.client({ batch: true });
  const ids = Array.from({ length: 200 }, (_, index) => `large-${index}`);
  for (const id of ids) await createItem(client, { id, destination: "dev-main@shop", body: text, nudge: false });
  const before = memoryMb(host.pid, "VmHWM");
  const states = await Promise.all(ids.map(async (id) => (await changeItem(client, id, { verb: "done" })).state));
  expect(new Set(states)).toEqual(new Set(["done"]));
  expect(memoryMb(host.pid, "VmHWM") - before).toBeLessThan(200);
});
