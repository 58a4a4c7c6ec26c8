import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Log } from "../../../base/log.js";
import { Loop } from "../../../base/loop.js";
import type { Seat } from "../../seats/seat.js";
import type { Seats } from "../../seats/seats.js";
import { parseIfWhole } from "../journal.js";

/** The dialog names the folder under which the answer is stored: for a worktree, its clone. */
const TRUST_DIALOG = /^ *Trust this \w+\?\n+ *(\/.*)$/m;
/** Claude Code may store the answer a moment after it has closed the dialog. */
const STORED_MS = 1000;

interface Config {
  projects?: Record<string, { hasTrustDialogAccepted?: boolean } | null>;
}

async function isTrusted(folder: string, env: NodeJS.ProcessEnv): Promise<boolean> {
  const file = join(env.CLAUDE_CONFIG_DIR || (env.HOME ?? homedir()), ".claude.json");
  const config = parseIfWhole<Config>(await readFile(file, "utf8").catch(() => ""));
  return config?.projects?.[folder]?.hasTrustDialogAccepted === true;
}

/**
 * Claude Code reads whether a folder is trusted only as it starts, so seats that start together all ask. Once a person
 * has told one of them yes, the others are started again, and find that answer for themselves. Gives its stop.
 */
export function shareTrust({ registry, monitor, lifecycle }: Seats, log: Log): () => Promise<void> {
  /** A seat that asks again all the same is left to a person. */
  const restarted = new WeakSet<Seat>();
  const folderAskedBy = (name: string): string | undefined =>
    TRUST_DIALOG.exec(monitor.stateOf(name)?.prompt?.detail ?? "")?.[1];

  async function restartIfTrusted(seat: Seat): Promise<void> {
    const { name } = seat.plan;
    const folder = folderAskedBy(name);
    const { pane } = seat;
    if (!folder || !pane || restarted.has(seat) || !(await isTrusted(folder, await pane.environment()))) return;
    await lifecycle.repeatLaunch(name, async () => {
      await monitor.catchUp([name]);
      if (seat.pane !== pane || folderAskedBy(name) !== folder) return false;
      restarted.add(seat);
      return true;
    });
  }

  const loop = new Loop("shared trust", log, async () => {
    for (const { name, runtime } of registry.all()) {
      const seat = runtime === "claude-code" && registry.seat(name);
      if (seat) await restartIfTrusted(seat).catch((err) => log.warn({ err, seat: name }, "a seat was not restarted"));
    }
  });
  monitor.on("change", (name, before) => {
    if (registry.find(name)?.runtime !== "claude-code") return;
    // Any of a dialog, its answer and the agent's getting ready may be the last to be seen.
    if (folderAskedBy(name) || before?.activity === "needs_input" || before?.activity === "unknown")
      loop.wakeIn(STORED_MS);
  });
  return () => loop.stop();
}
