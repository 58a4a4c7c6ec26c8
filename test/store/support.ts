import { cpSync, mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { embeddedBackend, embeddedFolder } from "../../src/platform/store/embedded/backend.js";
import { serverBackend } from "../../src/platform/store/session.js";
import { Store } from "../../src/platform/store/store.js";
import { createDatabase } from "../support/postgres.js";

export const log = pino({ level: "silent" });

/** A store in this process, closed after the test. `database` is "embedded", "server" or a URL. */
export async function openStore(database) {
  const home = mkdtempSync(join(tmpdir(), "rig-store-"));
  onTestFinished(() => rmSync(home, { recursive: true, force: true }));
  if (database === "embedded") cpSync(process.env.RIG_TEST_TEMPLATE, embeddedFolder(home), { recursive: true });
  const url = database === "server" ? await createDatabase(process.env.RIG_TEST_POSTGRES) : database;
  const store = await Store.open(database === "embedded" ? embeddedBackend(home, log) : serverBackend(url), log);
  onTestFinished(() => store.close());
  return { store, folder: embeddedFolder(home) };
}

/** Runs SQL on the database of a host whose node is not running. */
export async function onDatabaseOf(host, work) {
  const url = host.env.OPENRIG_DATABASE_URL;
  const store = await Store.open(url ? serverBackend(url) : embeddedBackend(host.home, log), log);
  return store.exclusive(work).finally(() => store.close());
}

export function bytesIn(folder) {
  const sizeOf = (file) => statSync(join(folder, file), { throwIfNoEntry: false })?.size ?? 0;
  return readdirSync(folder, { recursive: true }).reduce((sum, file) => sum + sizeOf(file), 0);
}
