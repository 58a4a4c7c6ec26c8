import { randomBytes, randomUUID } from "node:crypto";
import { readdirSync } from "node:fs";
import { dirname } from "node:path";
import { gt } from "drizzle-orm";
import { expect, onTestFinished, test } from "vitest";
import { Housekeeping } from "../../src/platform/store/embedded/housekeeping.js";
import { LongReads } from "../../src/platform/store/embedded/snapshot-copy.js";
import { events } from "../../src/platform/store/tables.js";
import { log, openStore } from "./support.js";

test("writes go on during a long read of the embedded database, which sees none of them and leaves nothing", async () => {
  const { store, folder } = await openStore("embedded");
  const home = dirname(folder);
  const write = (subject) => store.write((tx) => tx.emit("test.wrote", subject));
  await write("before");
  const reads = new LongReads(store, home, log);

  const failed = expect(reads.run(() => Promise.reject(new Error("no room")))).rejects.toThrow("no room");
  const seen = await reads.run((copy) =>
    copy.snapshot(async (sql) => {
      await write("meanwhile");
      return sql`select subject from rigmesh.events`;
    }),
  );
  await failed;
  expect([...seen]).toEqual([{ subject: "before" }]);
  expect(await store.db.$count(events)).toBe(2);
  expect(readdirSync(home).filter((name) => !name.endsWith(".sock"))).toEqual(["database"]);
});

test("a copy that is made while rows pour in is the database at one commit", async () => {
  const { store, folder } = await openStore("embedded");
  const housekeeping = new Housekeeping(store, log);
  onTestFinished(() => housekeeping.stop());
  let commits = 0;
  let copying = true;
  const write = async () => {
    await store.write((tx) => {
      for (let row = 0; row < 100; row++)
        tx.emit("test.wrote", randomUUID(), { text: randomBytes(900).toString("hex") });
    });
    commits++;
  };
  // More than the database's cache holds, so that its files change during the copy.
  while (commits < 100) await write();
  const writing = (async () => {
    while (copying) await write();
  })();
  const [rows, indexed] = await new LongReads(store, dirname(folder), log).run((copy) => {
    copying = false;
    return Promise.all([copy.db.$count(events, gt(events.seq, 0)), copy.db.$count(events, gt(events.subject, ""))]);
  });
  await writing;
  expect(rows).toBeGreaterThan(10_000);
  expect([rows % 100, indexed]).toEqual([0, rows]);
});
