import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, renameSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { Worker } from "node:worker_threads";
import postgres from "postgres";
import { messageOf } from "../../../api/errors.js";
import { socketPath } from "../../../api/home.js";
import type { Log } from "../../../base/log.js";
import { programPath } from "../../../base/programs.js";
import { syncPath } from "../../../base/sync-path.js";
import { programCommand } from "../../process/node-command.js";
import type { Backend } from "../session.js";
import type { ThreadReport } from "./database-thread.main.js";

const UNFINISHED = "database.new-";
/** The SQLSTATE of a failure outside PostgreSQL itself. */
const SYSTEM_ERROR = "58000";

export function embeddedFolder(home: string): string {
  return join(home, "database");
}

/** The folder appears only once it is whole, so a kill at any point leaves nothing that a later start trips over. */
async function create(home: string): Promise<void> {
  const scratch = mkdtempSync(join(home, UNFINISHED));
  // Code that runs once is not worth optimizing: this halves the time.
  const [node, ...args] = programCommand("create-database", "--liftoff-only");
  await promisify(execFile)(node, [...args, scratch]);
  renameSync(scratch, embeddedFolder(home));
  syncPath(home);
}

/** The creator of a killed node may still be writing its folder. What cannot go now goes at a later start. */
async function removeUnfinished(home: string): Promise<void> {
  const unfinished = readdirSync(home).filter((entry) => entry.startsWith(UNFINISHED));
  await Promise.allSettled(unfinished.map((entry) => rm(join(home, entry), { recursive: true, maxRetries: 5 })));
}

/** PGlite on a thread of its own. It has no lock on its folder: the caller must hold the home's. */
export function embeddedBackend(home: string, log: Log): Backend {
  const folder = embeddedFolder(home);
  const socket = socketPath(home, "database.sock");
  let thread: Worker | undefined;

  return {
    kind: "embedded",
    // Every setting is given, so that the PG* variables of the user's own projects change nothing.
    connect: (options) =>
      postgres({ ...options, path: socket, user: "postgres", password: "none", database: "postgres", ssl: false }),

    // A lost connection means that PostgreSQL gave up, as it does on a full disk. A new thread recovers from its log.
    async start() {
      await thread?.terminate();
      if (!existsSync(folder)) await create(home);
      await removeUnfinished(home);
      const started = new Worker(programPath("database-thread"), {
        workerData: { folder, socket },
        resourceLimits: { maxYoungGenerationSizeMb: 4 },
      });
      thread = started;
      let why: string | undefined;
      await new Promise<void>((resolve, reject) => {
        started.on("message", (report: ThreadReport) => {
          if (report === "ready") resolve();
          else why ??= report.gaveUp;
        });
        started.on("error", (error) => (why ??= messageOf(error)));
        started.on("exit", () => {
          if (thread === started) thread = undefined;
          if (why) log.error({ reason: why }, "the embedded database stopped");
          reject(Object.assign(new Error(why ?? "it stopped while starting"), { code: SYSTEM_ERROR }));
        });
      });
    },

    async stop() {
      if (!thread) return;
      thread.postMessage("stop");
      await once(thread, "exit").catch(() => {});
    },
  };
}
