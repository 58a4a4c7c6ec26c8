import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { PGlite as PGlite18 } from "@electric-sql/pglite-18";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/programs.js";
import { embeddedBackend, embeddedFolder } from "../../src/platform/store/embedded/backend.js";
import { Housekeeping } from "../../src/platform/store/embedded/housekeeping.js";
import { MAJOR, majorOf } from "../../src/platform/store/embedded/major.js";
import { Store } from "../../src/platform/store/store.js";
import { events } from "../../src/platform/store/tables.js";
import { newHost } from "../faults/support.js";
import { log } from "./support.js";

/** Sets PostgreSQL's own counter, in its memory, to the start of a file of transaction statuses. */
async function advanceTransactionIds(db, next) {
  const memory = new DataView(db.Module.HEAPU8.buffer);
  memory.setBigUint64(memory.getUint32(db.Module._TransamVariables, true) + 8, next, true);
  expect((await db.query("select pg_current_xact_id()::text as id")).rows).toEqual([{ id: String(next) }]);
  await db.close();
}

test("rows outlive a wraparound of transaction ids, in a database as the first release made it", async () => {
  const { home } = await newHost({ database: "fresh" });
  const folder = embeddedFolder(home);
  await (await PGlite.create(folder)).close();
  const rounds = [0n, 1n, 2n, 3n];
  for (const round of rounds) {
    if (round > 0n) await advanceTransactionIds(await PGlite.create(folder), (round * 1500n) << 20n);
    const store = await Store.open(embeddedBackend(home, log), log);
    const housekeeping = new Housekeeping(store, log);
    try {
      await store.write((tx) => tx.emit("test.wrote", String(round)));
      housekeeping.wake();
      const oldest = () => store.exclusive((sql) => sql`select max(age(datfrozenxid)) as age from pg_database`);
      await expect.poll(async () => (await oldest())[0].age).toBeLessThan(1000);
      const rows = await store.db.select().from(events).orderBy(events.seq);
      expect(rows.map(({ subject }) => subject)).toEqual(rounds.slice(0, Number(round) + 1).map(String));
    } finally {
      await housekeeping.stop();
      await store.close();
    }
  }
  expect(readdirSync(join(folder, "pg_xact"))).toHaveLength(1);
});

test("the PGlite of every major since the first release is shipped", () => {
  const { dependencies } = JSON.parse(readFileSync(packagePath("package.json"), "utf8"));
  expect(majorOf(process.env.RIG_TEST_TEMPLATE)).toBe(MAJOR);
  for (let major = 19; major < MAJOR; major++) expect(dependencies).toHaveProperty([`@electric-sql/pglite-${major}`]);
});

test("a database of the major before is converted at start, and an unknown major is refused by name", async () => {
  const host = await newHost({ database: "fresh" });
  const folder = embeddedFolder(host.home);
  const old = await PGlite18.create(folder);
  await old.exec(readFileSync(packagePath("src/platform/store/migrations/0000_schema.sql"), "utf8"));
  await old.exec(`
    create table rigmesh.migrations (version int primary key, applied_at timestamptz not null);
    insert into rigmesh.migrations values (1, now());
    insert into rigmesh.counter values (true, 100);
    insert into rigmesh.events values (7, ${Date.now()}, 'test.wrote', 'old', '{"text":"é"}')`);
  await old.close();
  expect(majorOf(folder)).toBe(18);

  const kept = [{ cursor: 7, subject: "old", data: { text: "é" } }];
  const readEvents = async () => [JSON.parse((await host.rig(["events", "--after", "0", "--json"])).stdout)].flat();
  expect(await readEvents()).toMatchObject(kept);
  expect(majorOf(folder)).toBe(MAJOR);
  const backups = join(host.home, "backups");
  expect(readdirSync(backups).map((name) => majorOf(join(backups, name)))).toEqual([18]);

  await host.json(["backup", "host.gz"]);
  await host.stop();
  for (const major of [17, 99]) {
    writeFileSync(join(folder, "PG_VERSION"), `${major}\n`);
    const { stdout } = await host.rig(["daemon", "start", "--json"]);
    expect(JSON.parse(stdout)).toMatchObject({
      message: expect.stringContaining(`PostgreSQL ${major}`),
      hint: expect.stringContaining("rig backup restore"),
    });
  }
  await host.json(["backup", "restore", "host.gz"]);
  expect(await readEvents()).toMatchObject(kept);
});
