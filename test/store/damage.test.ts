import { randomBytes } from "node:crypto";
import { cpSync, existsSync, readFileSync, renameSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { checkFiles } from "../../src/platform/store/embedded/check-files.js";
import { createItem } from "../support/calls.js";
import { Host } from "../support/host.js";
import { onDatabaseOf, openStore } from "./support.js";

let host;
let folder;
let sound;
/** The files of some tables and indexes, by name. */
let files;

beforeAll(async () => {
  host = await Host.start({ database: "embedded" });
  [folder, sound] = [join(host.home, "database"), join(host.folder, "sound")];
  await createItem(host.client(), { id: "kept", destination: "human@host", body: randomBytes(20_000).toString("hex") });
  await host.json(["backup", "good.gz"]);
  await host.stop();
  const rows = await onDatabaseOf(
    host,
    (sql) => sql`
      select relname as name, pg_relation_filepath(oid) as path from pg_class
      union select 'bodies', pg_relation_filepath(reltoastrelid) from pg_class where relname = 'items'`,
  );
  files = Object.fromEntries(rows.map(({ name, path }) => [name, path]));
  cpSync(folder, sound, { recursive: true });
});
afterEach(() => host.kill());
afterAll(() => host.destroy());

const overwrite = (file, from, to, byte) => writeFileSync(file, readFileSync(file).fill(byte, from, to));
const databaseCheck = async () =>
  JSON.parse((await host.rig(["doctor", "--json"])).stdout).checks.find(({ name }) => name === "database");

test.each([
  ["an empty control file", () => truncateSync(join(folder, "global/pg_control"))],
  ["no version file", () => rmSync(join(folder, "PG_VERSION"))],
  ["no log", () => rmSync(join(folder, "pg_wal"), { recursive: true })],
  ["a bad page that the start reads", () => overwrite(join(folder, files.identity), 4000, 4100, 7)],
  ["a bad page that nothing reads", () => overwrite(join(folder, files.bodies), 4000, 4100, 7)],
])("with %s, doctor names the damage, and a restore sets the folder aside", async (_, damage) => {
  rmSync(folder, { recursive: true });
  cpSync(sound, folder, { recursive: true });
  damage();
  expect(await databaseCheck()).toMatchObject({
    status: "fail",
    message: expect.stringContaining("The database is damaged"),
    fix: expect.stringContaining("rig backup restore"),
  });
  const { setAside } = await host.json(["backup", "restore", "good.gz"]);
  expect(existsSync(join(setAside, files.items))).toBe(true);
  expect((await host.json(["queue", "show", "kept"])).body).toHaveLength(40_000);
});

test("a restore that was killed between its two renames is finished by the next start", async () => {
  renameSync(folder, `${folder}.next`);
  expect(await databaseCheck()).toMatchObject({ status: "ok" });
  expect(await host.json(["queue", "list"])).toHaveLength(1);
});

test("a page that is zeroed, cut off or missing is found, and sound files pass while they are written", async () => {
  const { store, folder } = await openStore("embedded");
  const write = () =>
    store.write((tx) => {
      for (let count = 0; count < 2000; count++) tx.emit("test.wrote", randomBytes(40).toString("hex"));
    });
  await write();
  await Promise.all([checkFiles(store, folder), write().then(write)]);
  await checkFiles(store, folder);
  const damages = [
    (file) => overwrite(file, 0, 8192, 0),
    (file) => overwrite(file, 16_384, 24_576, 0),
    (file) => overwrite(file, 9000, 9001, 255),
    (file) => truncateSync(file, 10_000),
    (file) => truncateSync(file),
  ];
  for (const name of ["events", "events_by_subject"]) {
    const file = join(folder, files[name]);
    const whole = readFileSync(file);
    for (const damage of damages) {
      damage(file);
      await expect(checkFiles(store, folder)).rejects.toThrow(new RegExp(`damaged .* of rigmesh.${name} is`));
      writeFileSync(file, whole);
    }
  }
  rmSync(join(folder, files.items));
  await expect(checkFiles(store, folder)).rejects.toThrow("the file of rigmesh.items is missing");
});
