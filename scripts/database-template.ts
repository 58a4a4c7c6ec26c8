// Writes the empty database that each new home starts from. Creating one takes seconds, and several times the memory
// of running it. It has no tables and no identity, so hosts share nothing through it.
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { DROP_TEMPLATES, packFolder } from "../src/platform/store/embedded/template.js";

const folder = mkdtempSync(join(tmpdir(), "rig-template-"));
const db = await PGlite.create(folder);
for (const statement of DROP_TEMPLATES) await db.exec(statement);
// The log goes on in a fresh file, which packs to nothing.
await db.exec("select pg_switch_wal()");
const { rows } = await db.query<{ name: string }>("select pg_walfile_name(pg_current_wal_insert_lsn()) as name");
await db.close();
for (const name of readdirSync(join(folder, "pg_wal"))) {
  if (name.length === 24 && name !== rows[0]?.name) rmSync(join(folder, "pg_wal", name));
}
packFolder(folder, String(process.argv[2]));
rmSync(folder, { recursive: true });
