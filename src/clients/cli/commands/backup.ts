import { resolve } from "node:path";
import type { Command } from "@commander-js/extra-typings";
import { RigError } from "../../../api/errors.js";
import { BackupRpc, NodeRpc } from "../../../api/services.js";
import { launch } from "../../core/start-node.js";
import { stopNode } from "../../core/stop-node.js";
import { output, plural, withProgress } from "../output.js";
import { rig, verb } from "../verb.js";

const DAY_MS = 86_400_000;

function pathFrom(file: string): string {
  if (file !== "-") return resolve(file);
  throw new RigError(
    "invalid_argument",
    "A backup holds the host's key, so it does not pass through a pipe.",
    "Name a file.",
  );
}

export function register(program: Command): void {
  const backup = verb(
    program,
    "backup",
    "Write this host's data to a file, or restore it; the file holds the host's key",
    ["rig backup host.gz", "OPENRIG_DATABASE_URL=$NEW_DATABASE rig backup restore host.gz"],
  )
    .enablePositionalOptions()
    .argument("<file>", "where to write it")
    .action(async (file, options) => {
      const written = await withProgress(
        "Writing",
        rig.call(BackupRpc.create, { path: pathFrom(file) }, { timeoutMs: DAY_MS }),
      );
      output(
        options,
        written,
        () =>
          `Wrote ${plural(written.rows, "row")} of ${written.selfHostId} to ${written.path}. It holds the host's key: keep it private.`,
      );
    });

  verb(backup, "restore", "Make this home the host in a backup; what it held is backed up first", [
    "rig backup restore host.gz",
  ])
    .argument("<file>", "a file that `rig backup` wrote")
    .option("--yes", "replace a different host")
    .action(async (file, options) => {
      const path = pathFrom(file);
      const wasRunning = await stopNode(rig);
      try {
        const args = ["restore", path, ...(options.yes ? ["yes"] : [])];
        const restored = JSON.parse(await withProgress("Restoring", launch(rig.home, process.env, args)));
        output(options, restored, () =>
          [
            `Restored ${restored.selfHostId} as of ${restored.createdAt} (${plural(restored.rows, "row")}, database: ${restored.database}).`,
            restored.held > 0 &&
              `Holding ${plural(restored.held, "message")} that may have arrived since. See \`rig outbox\`, then \`rig outbox release\` or \`cancel\`.`,
            restored.replaced && `What the database held before is in ${restored.replaced}.`,
            restored.setAside && `The database could not be read. Its folder is now ${restored.setAside}.`,
          ]
            .filter(Boolean)
            .join("\n"),
        );
      } finally {
        // Any call starts it again.
        if (wasRunning) await rig.call(NodeRpc.status, {});
      }
    });
}
