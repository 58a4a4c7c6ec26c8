import type { Transaction } from "../../platform/store/transaction.js";
import type { Engine } from "./engine.js";
import type { Run } from "./run.js";

/** Commits a change to a run, and waits for the end of the attempts that it has made obsolete. */
export async function changeRun<T>(
  engine: Engine,
  id: string,
  change: (tx: Transaction, run: Run) => Promise<T>,
): Promise<T> {
  let ended: Promise<void> | undefined;
  const result = await engine.write(async (tx) => {
    const run = await engine.activeRuns.find(tx, id);
    const changed = await change(tx, run);
    tx.afterCommit(() => {
      ended = engine.attempts.endObsolete(engine.activeRuns.loaded.get(id) ?? run);
    });
    return changed;
  });
  await ended;
  return result;
}
