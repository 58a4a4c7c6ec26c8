import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { embeddedBackend, embeddedFolder } from "../../src/platform/store/embedded/backend.js";
import { Store } from "../../src/platform/store/store.js";
import { postgresBinaries, startPostgres } from "./postgres.js";

/**
 * Prepares what all hosts of a run share, and names it in the environment: a migrated embedded database to copy, and
 * a PostgreSQL server if the machine has one. Resolves to the function that removes both.
 */
export async function prepareShared({ synced = true } = {}) {
  if (!postgresBinaries()) {
    if (process.env.REQUIRE_POSTGRES) throw new Error("REQUIRE_POSTGRES is set, but initdb and pg_ctl were not found.");
    console.warn("No PostgreSQL server programs (initdb, pg_ctl) here: running on the embedded database only.");
  }
  const home = mkdtempSync(join(tmpdir(), "rig-template-"));
  const log = pino({ level: "silent" });
  const [server] = await Promise.all([
    postgresBinaries() && startPostgres({ synced }),
    Store.open(embeddedBackend(home, log), log).then((store) => store.close()),
  ]);
  process.env.RIG_TEST_TEMPLATE = embeddedFolder(home);
  if (server) process.env.RIG_TEST_POSTGRES = server.url;
  return async () => {
    await server?.destroy();
    rmSync(home, { recursive: true, force: true });
  };
}
