import { readdirSync } from "node:fs";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { LongReads } from "../../src/platform/store/snapshot-copy.js";
import { events } from "../../src/platform/store/tables.js";
import { log, openStore } from "./support.js";

test("writes go on during a long read of the embedded database, which sees none of them and leaves nothing", async () => {
  const { store, folder } = await openStore("embedded");
  const home = dirname(folder);
  const write = (subject) => store.write((tx) => tx.emit("test.wrote", subject));
  await write("before");
  const before = readdirSync(home);
  const reads = new LongReads(store, home, log, 0);

  const failed = expect(reads.run(() => Promise.reject(new Error("no room")))).rejects.toThrow("no room");
  const seen = await reads.run((twin) =>
    twin.snapshot(async (sql) => {
      await write("meanwhile");
      return sql`select subject from rigmesh.events`;
    }),
  );
  await failed;
  expect([...seen]).toEqual([{ subject: "before" }]);
  expect(await store.db.$count(events)).toBe(2);
  expect(readdirSync(home)).toEqual(before);
});
