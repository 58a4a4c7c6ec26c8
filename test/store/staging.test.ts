import { asc, sql } from "drizzle-orm";
import { boolean, doublePrecision, text } from "drizzle-orm/pg-core";
import { expect, test } from "vitest";
import { bytes, int53, name, payload, schema } from "../../src/platform/store/columns.js";
import { Staging } from "../../src/platform/store/staging.js";
import { selectRows } from "../../src/platform/store/whole-rows.js";
import { DATABASES } from "../support/host.js";
import { openStore } from "./support.js";

const samples = schema.table("samples", {
  id: int53("id").primaryKey(),
  label: name("label"),
  plain: text("plain"),
  data: payload("data"),
  blob: bytes("blob"),
  flag: boolean("flag"),
  share: doublePrecision("share"),
});

const TEXTS = ["", "NULL", "null", "\x1f", "\x1e", 'a "b", {c}', "back\\slash\\", " é 🙂 ", "line\nbreak", null];
const rowOf = (id, at) => ({
  id,
  label: TEXTS[at % TEXTS.length],
  plain: TEXTS[(at + 1) % TEXTS.length],
  data: at % 7 === 0 ? null : at % 2 === 0 ? `${TEXTS[at % TEXTS.length]}\0\ud800` : { texts: TEXTS },
  blob: at % 3 === 0 ? null : Buffer.from([0, 30, 31, 255].slice(0, at % 5)),
  flag: [true, false, null][at % 3],
  share: [0, -1.5, 1e-9, null][at % 4],
});

test.each(DATABASES)("on the %s database, rows come back as they were staged, alone or together", async (database) => {
  const { store } = await openStore(database);
  await store.exclusive((sql) =>
    sql.unsafe(`create table rigmesh.samples (id bigint primary key, label text collate "C", plain text, data text,
      blob bytea, flag boolean, share double precision); analyze rigmesh.samples`),
  );
  const stored = () => selectRows(store.db, samples, { where: undefined, orderBy: [asc(samples.id)] });
  const [alone, together] = [10, 30].map((length, part) => Array.from({ length }, (_, at) => 100 * part + at));
  const eachWay = async (stage) => {
    for (const id of alone) await store.write((tx) => stage(tx, id));
    await store.write((tx) => together.map((id) => stage(tx, id)));
  };
  const ids = [...alone, ...together];

  // Planned while the table is known to be empty, an update must still look each row up.
  const staging = new Staging();
  for (const id of [1, 2]) staging.update(samples, id, { flag: true });
  const [{ text, parameters }] = staging.take();
  const plan = await store.exclusive((sql) => sql.unsafe(`explain ${text}`, parameters).values());
  expect(plan.join("\n")).toMatch(/Tid Scan on samples t/);

  await eachWay((tx, id) => tx.insert(samples, rowOf(id, id)));
  expect(await stored()).toEqual(ids.map((id) => rowOf(id, id)));
  await eachWay((tx, id) => {
    tx.update(samples, id, { label: "replaced below" });
    tx.update(samples, id, rowOf(id, id + 1));
  });
  expect(await stored()).toEqual(ids.map((id) => rowOf(id, id + 1)));
  await eachWay((tx, id) => tx.update(samples, id, { data: null, flag: undefined }));
  expect(await stored()).toEqual(ids.map((id) => ({ ...rowOf(id, id + 1), data: null, flag: null })));
  expect(await store.db.$count(samples, sql`data is null`)).toBe(ids.length);
});
