import type { Caller } from "../../api/caller.js";
import { RigError } from "../../api/errors.js";
import { checkSeen } from "../../api/seen.js";
import { finishTasks } from "../state/lifetime.js";
import { isActive } from "./active-runs.js";
import { changeRun } from "./change-run.js";
import type { Engine } from "./engine.js";
import type { RunHead } from "./tables.js";

/** Resolves once the run's processes have gone. A run that is already canceled stays so. */
export function cancelRun(engine: Engine, id: string, caller: Pick<Caller, "seen"> = {}): Promise<RunHead> {
  return changeRun(engine, id, async (tx, run) => {
    if (run.row.status === "canceled") return run.row;
    checkSeen(caller, id, String(run.row.cursor));
    if (!isActive(run.row)) {
      throw new RigError("invalid_transition", `The run has already ${run.row.status}.`, `See \`rig get ${id}\`.`);
    }
    const open = run.having("running", "retrying", "waiting").map((step) => ({ step, was: step.state }));
    for (const { step } of open) engine.transitions.close(tx, step, "canceled");
    engine.transitions.setRun(tx, run, "canceled");
    for (const { step, was } of open) await engine.transitions.abandon(tx, step, was, "The run was canceled.");
    await finishTasks(tx, [id]);
    return run.row;
  });
}
