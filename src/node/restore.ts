import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { RigError } from "../api/errors.js";
import type { Log } from "../base/log.js";
import { readIdentity } from "../features/hosts/identity.js";
import { forgetWhatWasWritten } from "../features/hosts/outbox.js";
import { parkUndelivered } from "../features/messages/release.js";
import { holdRestoredSteps } from "../features/runs/restored.js";
import { loadBackup, verifyBackup, writeBackup } from "../platform/store/backup.js";
import { Store } from "../platform/store/store.js";
import { backendFor } from "./open-host.js";
import { describeDatabase, type Settings, saveSettings } from "./settings.js";

export interface Restored {
  selfHostId: string;
  createdAt: string;
  database: string;
  rows: number;
  /** Messages that wait for `rig outbox release`. */
  held: number;
  /** A backup of what the database held before. */
  replaced: string | undefined;
}

/** Makes this home the host in the backup, in one transaction. The caller holds the home's lock. */
export async function restore(
  home: string,
  settings: Settings,
  log: Log,
  path: string,
  confirmed: boolean,
): Promise<Restored> {
  const { selfHostId, createdAt } = await verifyBackup(path);
  const store = await Store.open(backendFor(home, settings, log), log);
  try {
    const present = await readIdentity(store);
    if (present && present.id !== selfHostId && !confirmed) {
      throw new RigError(
        "confirmation_required",
        `This database holds the host ${present.id}, and the backup is of ${selfHostId}.`,
        "Add --yes to replace it, or restore into a new OPENRIG_HOME.",
      );
    }
    const folder = join(home, "backups");
    const replaced = present && join(folder, `before-restore-${new Date().toISOString().replace(/\D/g, "")}.gz`);
    if (present && replaced) {
      mkdirSync(folder, { recursive: true });
      await writeBackup(store, replaced, present.id);
    }
    const counts = await store.rebuild(async (sql, db) => {
      const rows = await loadBackup(sql, path);
      await forgetWhatWasWritten(db);
      await holdRestoredSteps(db);
      return { rows, held: await parkUndelivered(db) };
    });
    saveSettings(home, { ...settings, selfHostId });
    return { selfHostId, createdAt, database: describeDatabase(settings), ...counts, replaced };
  } finally {
    await store.close();
  }
}
