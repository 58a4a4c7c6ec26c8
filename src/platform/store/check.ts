import { embeddedFolder } from "./embedded/backend.js";
import { checkFiles } from "./embedded/check-files.js";
import { tableNames } from "./migrate.js";
import type { Store } from "./store.js";

/** Rejects with the cause if the database cannot be used, or has a bad page. */
export async function checkDatabase(store: Store, home: string): Promise<void> {
  // This says why, if the database is away.
  await store.exclusive((sql) => sql`select`);
  if (store.backend.kind === "embedded") return checkFiles(store, embeddedFolder(home));
  // A server's files are out of our reach, so it is made to read each table's pages.
  await store.snapshot(async (sql) => {
    await sql`set local enable_seqscan = on`;
    for (const table of await tableNames(sql)) await sql.unsafe(`select count(ctid) from rigmesh."${table}"`);
  });
}
