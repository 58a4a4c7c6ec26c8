import type { Transaction } from "../../platform/store/transaction.js";
import type { Engine } from "./engine.js";
import type { Run } from "./run.js";
import type { RunRow } from "./tables.js";

/** Commits a change to a run, and waits for the end of the attempts that it has made obsolete. */
export async function changeRun(
  engine: Engine,
  id: string,
  change: (tx: Transaction, run: Run) => Promise<void>,
): Promise<RunRow> {
  let ended: Promise<void> | undefined;
  const row = await engine.write(async (tx) => {
    const run = await engine.activeRuns.find(tx, id);
    await change(tx, run);
    tx.afterCommit(() => {
      ended = engine.attempts.endObsolete(engine.activeRuns.runs.get(id) ?? run);
    });
    return run.row;
  });
  await ended;
  return row;
}
