import { type ErrorCode, RigError } from "../api/errors.js";
import { systemClock } from "../base/clock.js";
import type { Log } from "../base/log.js";
import { backupLines, restoreFiles } from "../features/attachments/backup.js";
import { FileStore } from "../features/attachments/file-store.js";
import { readIdentity } from "../features/hosts/identity.js";
import { resetLinksAfterRestore } from "../features/hosts/outbox.js";
import { parkUndelivered } from "../features/messages/release.js";
import { holdRestoredSteps } from "../features/runs/restored.js";
import { writeBackup } from "../platform/store/backup.js";
import { checkDatabase } from "../platform/store/check.js";
import { explain } from "../platform/store/database.js";
import { keepingPath } from "../platform/store/embedded/folders.js";
import { replaceDatabase } from "../platform/store/embedded/replace.js";
import { loadBackup, verifyBackup } from "../platform/store/load-backup.js";
import type { Store } from "../platform/store/store.js";
import { openStore } from "./open-host.js";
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
  /** Where an embedded database that could not be read has gone. */
  setAside: string | undefined;
}

type Outcome = Pick<Restored, "rows" | "held" | "replaced" | "setAside">;

/** Failures that a new database would not mend. */
const FINAL: ErrorCode[] = ["confirmation_required", "disk_full", "folder_not_writable", "invalid_file"];

/** Makes this home the host in the backup, wholly or not at all. The caller holds the home's lock. */
export async function restore(
  home: string,
  settings: Settings,
  log: Log,
  path: string,
  confirmed: boolean,
): Promise<Restored> {
  const { selfHostId, createdAt } = await verifyBackup(path);
  const files = new FileStore(home, systemClock);
  const confirm = (present: string | undefined): void => {
    if (!present || present === selfHostId || confirmed) return;
    throw new RigError(
      "confirmation_required",
      `This database holds the host ${present}, and the backup is of ${selfHostId}.`,
      "Add --yes to replace it, or restore into a new OPENRIG_HOME.",
    );
  };

  const inPlace = async (store: Store): Promise<Outcome> => {
    if (!settings.databaseUrl) await checkDatabase(store, home);
    const present = await readIdentity(store);
    confirm(present?.id);
    const replaced = present && `${keepingPath(home, "before-restore")}.gz`;
    if (present && replaced) await writeBackup(store, replaced, present.id, (sql) => backupLines(files, sql));
    await restoreFiles(files, path);
    return { ...(await load(store, path)), replaced, setAside: undefined };
  };

  const overDamage = async (error: unknown): Promise<Outcome> => {
    if (settings.databaseUrl || FINAL.includes(RigError.from(explain(error)).code)) throw explain(error);
    confirm(settings.selfHostId);
    await restoreFiles(files, path);
    log.warn({ err: explain(error) }, "the embedded database cannot be read, and will be set aside");
    const { filled, setAside } = await replaceDatabase(home, log, async (store) => {
      const counts = await load(store, path);
      await store.skipLostSeqs();
      return counts;
    });
    return { ...filled, replaced: undefined, setAside };
  };

  const outcome = await openStore(home, settings, log)
    .then((store) => inPlace(store).finally(() => store.close()))
    .catch(overDamage);
  saveSettings(home, { ...settings, selfHostId });
  return { selfHostId, createdAt, database: describeDatabase(settings), ...outcome };
}

function load(store: Store, path: string): Promise<Pick<Restored, "rows" | "held">> {
  return store.rebuild(async (sql, db) => {
    const rows = await loadBackup(sql, path);
    await resetLinksAfterRestore(db);
    await holdRestoredSteps(db);
    return { rows, held: await parkUndelivered(db) };
  });
}
