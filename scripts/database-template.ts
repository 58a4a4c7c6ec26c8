// Writes the empty database that each new home starts from. Creating one takes seconds, and several times the memory
// of running it. Its tables hold nothing but the list of migrations, so hosts share nothing through it.
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { pino } from "pino";
import { embeddedBackend, embeddedFolder } from "../src/platform/store/embedded/backend.js";
import { DROP_TEMPLATES, packFolder } from "../src/platform/store/embedded/template.js";
import { migrate } from "../src/platform/store/migrate.js";
import { CONNECTION_OPTIONS } from "../src/platform/store/session.js";

const home = mkdtempSync(join(tmpdir(), "rig-template-"));
const folder = embeddedFolder(home);
const db = await PGlite.create(folder);
for (const statement of DROP_TEMPLATES) await db.exec(statement);
await db.close();

const backend = embeddedBackend(home, pino());
await backend.start();
const sql = backend.connect(CONNECTION_OPTIONS);
await migrate(sql);
// The log goes on in a fresh file, which packs to nothing.
await sql`select pg_switch_wal()`;
const [log] = await sql`select pg_walfile_name(pg_current_wal_insert_lsn()) as name`;
await sql.end();
await backend.stop();
for (const name of readdirSync(join(folder, "pg_wal"))) {
  if (name.length === 24 && name !== log?.name) rmSync(join(folder, "pg_wal", name));
}
packFolder(folder, String(process.argv[2]));
rmSync(home, { recursive: true });
