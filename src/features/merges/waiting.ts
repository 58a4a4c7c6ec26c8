import { shortCommit } from "../../api/client/merges.js";
import { RigError } from "../../api/errors.js";
import { type Backoff, backoffMs } from "../../base/backoff.js";
import { outage } from "../../platform/store/database.js";
import { type AlertDraft, choice } from "../alerts/definition.js";
import { preview } from "../messages/notices.js";
import { cancelRun } from "../runs/cancel.js";
import type { Merges } from "./merges.js";
import type { MergeRow } from "./tables.js";

const PAUSE: Backoff = { firstMs: 200, maxMs: 10_000 };
/** A lock that an editor holds for a moment is not worth an alert. */
const QUIET_FAILURES = 2;

export const RETRY = choice("retry", "Try again now");

function waitingAlert({ id, entry }: MergeRow, merges: Merges): AlertDraft {
  const { commit, title, rig, reason, author } = entry;
  const what = `${shortCommit(commit)} of ${author} cannot land in ${rig} yet.`;
  return {
    subject: id,
    summary: preview(`${what} ${reason}`),
    detail: `${what} ${reason}\nIt goes on by itself after that.\nThe change: ${title}`,
    choices: [RETRY, choice("cancel", "Cancel the merge")],
    from: merges.entries.locate(author),
  };
}

export function defineWaitingAlerts(merges: Merges): void {
  const { entries, turns, self, parts } = merges;
  const waiting = parts.alerts.define({
    code: "merge.waiting",
    severity: "warning",
    kind: "step",
    answer: async ({ alert, choice }) => {
      const row = entries.open.get(alert.subject);
      if (row && choice === RETRY.id) turns.retry(row.rig);
      else if (row) await cancelRun(parts.engine, row.entry.runId ?? row.id);
    },
  });
  entries.onChange.push((tx, row) => {
    if (row.entry.state === "waiting" && row.entry.host === self) waiting.raise(tx, waitingAlert(row, merges));
    else waiting.clear(tx, row.id);
  });
}

/**
 * Tries `work` until it succeeds or the entry has ended. Meanwhile the entry is `waiting`, with an alert that says why.
 * `stepsAside` says whether the entries behind it may go first.
 */
export async function keepTrying<T>(
  merges: Merges,
  { id, rig }: MergeRow,
  signal: AbortSignal,
  stepsAside: (obstacle: RigError) => boolean,
  work: (row: MergeRow) => Promise<T>,
): Promise<T | undefined> {
  const { entries, turns, parts } = merges;
  for (let failures = 1, row = entries.open.get(id); row; failures++, row = entries.open.get(id)) {
    try {
      return await work(row);
    } catch (thrown) {
      signal.throwIfAborted();
      // The engine repeats the step. The system's own error for a full disk does not say whether it is the database's.
      if (outage(thrown) && !parts.store.available) throw thrown;
      const obstacle = RigError.from(thrown);
      const reason = `${obstacle.message} ${obstacle.hint}`;
      const isKnown = entries.open.get(id)?.entry.reason === reason;
      const isPlain = obstacle.code === "uncommitted_changes";
      if (!isKnown && (isPlain || failures > QUIET_FAILURES))
        await parts.store.write((tx) => entries.update(tx, id, { state: "waiting", reason }));
      await turns.pause(rig, id, backoffMs(PAUSE, failures), stepsAside(obstacle), signal);
    }
  }
  return undefined;
}
