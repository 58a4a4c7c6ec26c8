import { renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Log } from "../../../base/log.js";
import { syncPath } from "../../../base/sync-path.js";
import { writeBackup } from "../backup.js";
import { loadBackup } from "../load-backup.js";
import { Store } from "../store.js";
import { embeddedBackend, embeddedFolder } from "./backend.js";
import { FOLDERS, isVacant, switchToNext } from "./folders.js";
import { engineFor, MAJOR, majorOf } from "./major.js";
import { readCopy } from "./snapshot-copy.js";

/** Fills a new embedded database, and only then sets the present one aside, unread. */
export async function replaceDatabase<T>(
  home: string,
  log: Log,
  fill: (store: Store) => Promise<T>,
): Promise<{ filled: T; setAside: string | undefined }> {
  const loading = join(home, FOLDERS.loading);
  try {
    const store = await Store.open(embeddedBackend(home, log, FOLDERS.loading), log);
    const filled = await fill(store).finally(() => store.close());
    renameSync(loading, join(home, FOLDERS.next));
    syncPath(home);
    return { filled, setAside: switchToNext(home) };
  } finally {
    rmSync(loading, { recursive: true, force: true });
  }
}

/** Moves the rows of a database of an earlier PostgreSQL into one of ours. The old folder is kept as it was. */
export async function convertOlderMajor(home: string, log: Log): Promise<void> {
  const folder = embeddedFolder(home);
  if (isVacant(folder) || majorOf(folder) === MAJOR) return;
  log.info({ from: majorOf(folder), to: MAJOR, engine: engineFor(folder) }, "converting the embedded database");
  const rows = join(home, `${FOLDERS.loading}.gz`);
  try {
    await readCopy(home, log, (copy) => writeBackup(copy, rows, ""));
    const { setAside } = await replaceDatabase(home, log, (store) => store.rebuild((sql) => loadBackup(sql, rows)));
    log.info({ setAside }, "the embedded database is converted");
  } finally {
    rmSync(rows, { force: true });
  }
}
