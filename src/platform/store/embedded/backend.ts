import { once } from "node:events";
import { existsSync, mkdtempSync, realpathSync, renameSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { Worker } from "node:worker_threads";
import postgres from "postgres";
import { socketPath } from "../../../api/home.js";
import type { Log } from "../../../base/log.js";
import { packagePath, programPath } from "../../../base/programs.js";
import { syncPath } from "../../../base/sync-path.js";
import { damagedDatabase } from "../failures.js";
import type { Backend } from "../session.js";
import type { ThreadReport } from "./database-thread.main.js";
import { FOLDERS, isVacant } from "./folders.js";
import { ENGINE, engineFor } from "./major.js";
import { unpackFolder } from "./template.js";

export function embeddedFolder(home: string): string {
  return join(home, FOLDERS.live);
}

/** The folder appears only once it is whole, so a kill at any point leaves nothing that a later start trips over. */
async function create(home: string, folder: string): Promise<void> {
  const template = packagePath("dist", "empty-database.gz");
  // An empty folder may be a mount point or a link, which a rename cannot fill.
  if (existsSync(folder)) return unpackFolder(template, folder);
  const scratch = mkdtempSync(join(home, FOLDERS.unfinished));
  await unpackFolder(template, scratch);
  renameSync(scratch, folder);
  syncPath(home);
}

/** PGlite on a thread of its own. It has no lock on its folder: the caller must hold the home's. */
export function embeddedBackend(home: string, log: Log, name: string = FOLDERS.live): Backend {
  const folder = join(home, name);
  const socket = socketPath(home, `${name}.sock`);
  let thread: Worker | undefined;

  return {
    kind: "embedded",
    // Every setting is given, so that the PG* variables of the user's own projects change nothing.
    connect: (options) =>
      postgres({ ...options, path: socket, user: "postgres", password: "none", database: "postgres", ssl: false }),

    // A lost connection means that PostgreSQL gave up, as it does on a full disk. A new thread recovers from its log.
    async start() {
      await thread?.terminate();
      const isNew = isVacant(folder);
      const started = new Worker(programPath("database-thread"), {
        workerData: { socket, engine: isNew ? ENGINE : engineFor(folder), durable: name !== FOLDERS.copy },
        resourceLimits: { maxYoungGenerationSizeMb: 4 },
      });
      thread = started;
      let why: string | undefined;
      const ready = new Promise<void>((resolve, reject) => {
        started.on("message", (report: ThreadReport) => {
          if (report === "ready") resolve();
          else why ??= report.gaveUp;
        });
        started.on("error", (error) => (why ??= error instanceof Error ? error.message : inspect(error)));
        started.on("exit", () => {
          if (thread === started) thread = undefined;
          if (why) log.error({ reason: why }, "the embedded database stopped");
          reject(damagedDatabase(`${folder} cannot be opened: ${why ?? "PostgreSQL stopped while starting"}`));
        });
      });
      async function giveFolder(): Promise<void> {
        if (isNew) await create(home, folder);
        // PGlite does not follow a link to its folder.
        started.postMessage({ folder: realpathSync(folder) });
      }
      await Promise.all([ready, giveFolder()]).catch(async (error) => {
        await started.terminate();
        throw error;
      });
    },

    async stop() {
      if (!thread) return;
      thread.postMessage("stop");
      await once(thread, "exit").catch(() => {});
    },
  };
}
