import { randomBytes } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { sql } from "drizzle-orm";
import { expect, onTestFinished, test } from "vitest";
import { MIB } from "../../src/api/limits.js";
import { outbox } from "../../src/features/hosts/tables.js";
import { Housekeeping } from "../../src/platform/store/embedded/housekeeping.js";
import { newHost } from "../faults/support.js";
import { createItem, listItems } from "../support/calls.js";
import { bytesIn, log, openStore } from "./support.js";

const item = (body) => ({ destination: "human@host", body });

async function hostWithWatchedFsync() {
  const host = await newHost({ database: "embedded" });
  const record = host.write("fsyncs", "");
  const preload = JSON.stringify(join(import.meta.dirname, "watch-fsync.cjs"));
  Object.assign(host.env, { FSYNC_RECORD: record, NODE_OPTIONS: `--require ${preload}` });
  return { host: await host.start(), record };
}

test("each commit is synced to the log before it is acknowledged", async () => {
  const { host, record } = await hostWithWatchedFsync();
  const wal = join(host.home, "database", "pg_wal");
  const segments = readdirSync(wal).flatMap((name) =>
    name.length === 24 ? String(statSync(join(wal, name)).ino) : [],
  );
  const syncs = () =>
    readFileSync(record, "utf8")
      .split("\n")
      .filter((inode) => segments.includes(inode)).length;
  const client = host.client();
  for (let count = 0; count < 20; count++) {
    const before = syncs();
    await createItem(client, item(`item ${count}`));
    expect(syncs()).toBeGreaterThan(before);
  }
});

test("a commit that cannot be synced is not acknowledged, and the node goes on when the disk does", async () => {
  const { host, record } = await hostWithWatchedFsync();
  const client = host.client();
  await createItem(client, item("before"));
  writeFileSync(`${record}.fail`, "");
  await expect(createItem(client, item("during"))).rejects.toMatchObject({ code: "database_unavailable" });
  rmSync(`${record}.fail`);
  await expect.poll(() => createItem(client, { ...item("after"), id: "after" })).toBeDefined();
  expect((await listItems(client)).entries.map(({ body }) => body)).toEqual(
    expect.arrayContaining(["before", "after"]),
  );
  expect((await host.json(["daemon", "status"])).pid).toBe(host.pid);
  expect(readFileSync(join(host.home, "node.log"), "utf8")).toMatch(/could not fsync.*the embedded database stopped/);
});

test.each([
  ["as soon as it has begun", (scratch) => existsSync(scratch)],
  ["when it is half made", (scratch) => existsSync(join(scratch, "base"))],
  ["before its tables are made", (scratch, home) => !existsSync(scratch) && existsSync(join(home, "database"))],
])("a node that is killed while creating its database, %s, starts the next time", async (_, reached) => {
  const host = await newHost({ database: "fresh" });
  const node = host.spawn(["daemon", "run"], { stdio: "ignore" });
  const scratch = () => readdirSync(host.home).find((name) => name.startsWith("database.new-")) ?? "none";
  await expect.poll(() => reached(join(host.home, scratch()), host.home), { interval: 2, timeout: 60_000 }).toBe(true);
  node.kill("SIGKILL");

  await host.start();
  expect((await createItem(host.client(), item("first"))).item.state).toBe("pending");
  expect(scratch()).toBe("none");
});

test("a link to an empty folder on another disk is filled, and stays a link", async () => {
  const host = await newHost({ database: "fresh" });
  const elsewhere = join(host.folder, "elsewhere");
  mkdirSync(elsewhere);
  symlinkSync(elsewhere, join(host.home, "database"));
  await host.start();
  expect(readdirSync(elsewhere)).toContain("PG_VERSION");
});

test("many large reads at once are all answered, in order, and an error among them fails only itself", async () => {
  const { store } = await openStore("embedded");
  const read = (size) =>
    store.db.execute(sql`select repeat('x', ${size}::int * (${size}::int / ${size}::int)) as text`);
  const sizes = Array.from({ length: 30 }, (_, index) => (index === 7 ? 0 : MIB + index));
  const outcomes = await Promise.allSettled(sizes.map(read));
  expect(outcomes.map(({ value, reason }) => value?.[0].text.length ?? reason.cause.code)).toEqual(
    sizes.with(7, "22012"),
  );
});

/** Writes rows and deletes them again, as an outbox does, and resolves to the most that the two folders held. */
async function churn({ rounds, rows, rowBytes }) {
  const { store, folder } = await openStore("embedded");
  const housekeeping = new Housekeeping(store, log);
  onTestFinished(() => housekeeping.stop());
  const [data, wal] = [join(folder, "base"), join(folder, "pg_wal")];
  const emptyBytes = bytesIn(data);
  const most = { dataMib: 0, walMib: 0 };
  for (let round = 0; round < rounds; round++) {
    const seqs = await store.write((tx) =>
      Array.from({ length: rows }, () => {
        const [seq, body] = [tx.seq(), randomBytes(rowBytes)];
        tx.insert(outbox, { seq, peer: "far", kind: "test", subject: "", createdAt: 0, size: rowBytes, body });
        return seq;
      }),
    );
    await store.write((tx) => seqs.map((seq) => tx.delete(outbox, seq)));
    most.dataMib = Math.max(most.dataMib, (bytesIn(data) - emptyBytes) / MIB);
    most.walMib = Math.max(most.walMib, bytesIn(wal) / MIB);
  }
  return most;
}

test.each([
  ["small", { rounds: 64, rows: 1000, rowBytes: 1500 }],
  ["large", { rounds: 48, rows: 4, rowBytes: MIB / 2 }],
])("96 MiB of %s rows that come and go leave the data and the log bounded", async (_, load) => {
  const { dataMib, walMib } = await churn(load);
  expect(dataMib).toBeLessThan(48);
  expect(walMib).toBeLessThanOrEqual(80);
});
