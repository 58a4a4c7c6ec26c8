import { RigError } from "../api/errors.js";
import { forgetHostName, keptHostName } from "../api/host-name.js";
import { offsetClock, systemClock } from "../base/clock.js";
import type { Log } from "../base/log.js";
import { type Identity, mintIdentity, readIdentity } from "../features/hosts/identity.js";
import { checkDatabase } from "../platform/store/check.js";
import { embeddedBackend, embeddedFolder } from "../platform/store/embedded/backend.js";
import { isVacant, switchToNext, tidyFolders } from "../platform/store/embedded/folders.js";
import { convertOlderMajor } from "../platform/store/embedded/replace.js";
import { serverBackend } from "../platform/store/session.js";
import { Store } from "../platform/store/store.js";
import { describeDatabase, type Settings } from "./settings.js";

export async function openStore(home: string, { databaseUrl }: Settings, log: Log): Promise<Store> {
  tidyFolders(home);
  if (!databaseUrl) await convertOlderMajor(home, log);
  const clockFile = process.env.RIGMESH_CLOCK_FILE;
  const backend = databaseUrl ? serverBackend(databaseUrl) : embeddedBackend(home, log);
  return Store.open(backend, log, clockFile ? offsetClock(clockFile) : systemClock);
}

function anotherHost(home: string, settings: Settings, found: string | undefined): RigError {
  return new RigError(
    "identity_mismatch",
    `${home} belongs to the host ${settings.selfHostId}, but the database (${describeDatabase(settings)}) ${found ? `holds ${found}` : "holds no host"}.`,
    "Point OPENRIG_DATABASE_URL at this host's database, fill the new one with `rig backup restore FILE`, or use another OPENRIG_HOME for a new host.",
  );
}

/** Opens the database and the identity in it. A home that has run before never comes up as another host. */
export async function openHost(home: string, settings: Settings, log: Log): Promise<{ store: Store; self: Identity }> {
  switchToNext(home);
  if (settings.selfHostId && !settings.databaseUrl && isVacant(embeddedFolder(home))) {
    throw anotherHost(home, settings, undefined);
  }
  const store = await openStore(home, settings, log);
  try {
    const found = await readIdentity(store);
    if (settings.selfHostId && found?.id !== settings.selfHostId) {
      // The page with the identity may have been wiped.
      if (!found) await checkDatabase(store, home);
      throw anotherHost(home, settings, found?.id);
    }
    const self = found ?? (await mintIdentity(store, process.env.OPENRIG_HOST_NAME?.trim() || keptHostName(home)));
    forgetHostName(home);
    return { store, self };
  } catch (error) {
    await store.close();
    throw error;
  }
}
