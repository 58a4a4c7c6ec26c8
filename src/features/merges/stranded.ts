import { inArray } from "drizzle-orm";
import { refusalOnly } from "../../api/errors.js";
import { OPERATOR } from "../../api/names.js";
import { indexBy } from "../../base/collections.js";
import { isActive } from "../runs/active-runs.js";
import { cancelRun } from "../runs/cancel.js";
import { runs } from "../runs/tables.js";
import { loadMerge } from "./merge-store.js";
import type { Merges } from "./merges.js";
import { sendSubmission } from "./peer-sync.js";
import { stageReturn } from "./send-back.js";
import type { MergeRow } from "./tables.js";

const AGAIN = "Submit it again.";

/** Deals with an entry whose run has ended before it did. */
function settle(merges: Merges, id: string, failure: string | undefined): Promise<void> {
  const { self, entries, layouts, parts } = merges;
  return parts.engine.write(async (tx) => {
    const row = await loadMerge(tx.db, id);
    if (row?.finishedAt !== null || row.entry.host !== self) return;
    const { rig, entry } = row;
    const home = layouts.homeOf(rig);
    if (entry.state === "pushing") await entries.update(tx, id, { state: "landed", reason: "It was not pushed." });
    else if (home !== self) await sendSubmission(tx, merges, { ...entry, host: home }, row);
    else if (!merges.queueOf(rig)) {
      const reason = `The rig ${rig} no longer has a merge queue.`;
      // Its seats may have gone with it.
      await stageReturn(tx, merges, id, { error: "no_merge_queue", reason, advice: "", to: OPERATOR });
    } else if (failure) await stageReturn(tx, merges, id, { error: "internal", reason: failure, advice: AGAIN });
    else await entries.update(tx, id, { state: "canceled", reason: undefined, nextItem: undefined });
  });
}

/** Finds the open entries that nothing would finish: their run was canceled, or their queue has moved or gone. */
export async function settleStranded(merges: Merges): Promise<void> {
  const { self, mesh, entries, turns, parts } = merges;
  const open = [...entries.open.values()];
  if (open.length === 0) return;
  const runOf = ({ id, entry }: MergeRow): string => entry.runId ?? id;
  const { id, status, error } = runs;
  const heads = await parts.store.db
    .select({ id, status, error })
    .from(runs)
    .where(inArray(id, open.map(runOf)));
  const byId = indexBy(heads, (head) => head.id);
  for (const row of open) {
    const { host } = row.entry;
    if (host !== self) {
      if (mesh.registry.get(host)) continue;
      const reason = `The host ${host}, where its queue ran, was removed.`;
      await parts.engine.write((tx) =>
        stageReturn(tx, merges, row.id, { error: "unknown_host", reason, advice: AGAIN }),
      );
      continue;
    }
    const run = byId.get(runOf(row));
    if (run && isActive(run)) {
      if (merges.queueOf(row.rig)) continue;
      await cancelRun(parts.engine, run.id).catch(refusalOnly);
    }
    // The git that moves the branch is never stopped, so a canceled entry may yet land.
    if (!turns.isLanding(row.rig, row.id)) await settle(merges, row.id, run?.error?.message);
  }
}
