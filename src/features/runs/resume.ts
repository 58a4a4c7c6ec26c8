import type { Caller } from "../../api/caller.js";
import { RigError } from "../../api/errors.js";
import { checkSeen } from "../../api/seen.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { reopenTasks } from "../state/lifetime.js";
import { isActive } from "./active-runs.js";
import { changeRun } from "./change-run.js";
import type { Engine } from "./engine.js";
import { acceptOutput, NO_OUTPUT } from "./output.js";
import { type OfferedValues, readUpdate, valuesAfterResume } from "./resume-values.js";
import { type Run, reachable } from "./run.js";
import type { RunEnvironment } from "./run-environment.js";
import type { RunHead } from "./tables.js";

export interface ResumeOptions extends OfferedValues, Pick<Caller, "seen"> {
  /** Reruns these steps and their descendants. */
  from?: string[] | undefined;
  /** The steps in `from` have no timeout, and their actions are told. */
  debug?: boolean | undefined;
  /** A person's answer for a step that failed or waits. Without `output` it is skipped. */
  answer?: { step: string; output?: unknown } | undefined;
  /** Runs this one step that failed or waits again, under the same key. */
  retry?: string | undefined;
}

export interface Resumed {
  row: RunHead;
  environment: RunEnvironment;
  warnings: string[];
}

const STUCK = ["failed", "waiting", "canceled", "retrying"] as const;

/** Goes on from a failure, a wait or a cancel. Resolves once the steps that it rolled back have stopped. */
export async function resumeRun(engine: Engine, options: ResumeOptions): Promise<Resumed> {
  const update = await readUpdate(engine.store.db, options);
  return changeRun(engine, options.id, (tx, run) => resume(tx, engine, run, options, update));
}

async function resume(
  tx: Transaction,
  engine: Engine,
  run: Run,
  options: ResumeOptions,
  update: RunEnvironment | undefined,
): Promise<Resumed> {
  const { transitions } = engine;
  const { from = [], debug = false, answer, retry } = options;
  checkSeen(options, run.id, String(run.row.cursor));
  const roots = from.map((name) => run.step(name));
  const named = answer?.step ?? retry;
  const target = named === undefined ? undefined : run.step(named);
  if (target && !STUCK.some((status) => status === target.state.status)) {
    const message = `The step ${target.plan.name} is ${target.state.status}, and needs no answer.`;
    throw new RigError("invalid_transition", message, "`rig inbox` shows the steps that wait for one.");
  }
  if (run.row.status === "succeeded" && roots.length === 0) {
    const hint = `Run part of it again with \`rig resume ${run.id} --from STEP\`.`;
    throw new RigError("invalid_transition", "The run has succeeded, so there is nothing to resume.", hint);
  }
  const { environment, fingerprints, warnings } = valuesAfterResume(run, options, update);
  const output = target && answer?.output !== undefined && acceptOutput(target.plan, answer.output, environment);

  // Nothing is refused from here on.
  if (!isActive(run.row)) {
    await reopenTasks(tx, [run.id]);
    for (const hook of transitions.onReopen) await hook(tx, run.row.finishedAt ?? 0);
  }
  transitions.setRun(tx, run, "running", { fingerprints, cursor: tx.seq(), dismissed: false });
  engine.setEnvironment(tx, run, environment);
  if (target && answer) transitions.complete(tx, target, output || NO_OUTPUT, output ? "succeeded" : "skipped");

  for (const step of reachable(roots, "dependents")) {
    const was = step.state;
    const fresh = { round: was.round + 1, failures: 0, error: null, startedAt: null };
    const debugged = debug && roots.includes(step);
    if (step.stored || debugged) transitions.reset(tx, step, { ...fresh, debug: debugged });
    await transitions.abandon(tx, step, was, "The step was rolled back.");
  }
  // Answering one step must not rerun the others, whose effects may have happened.
  const targeted = target !== undefined || roots.length > 0;
  for (const step of run.having(...STUCK)) {
    const { status, error } = step.state;
    const harmless = error?.error === "variable_missing" || (status === "canceled" && step.plan.idempotent);
    if (!targeted || harmless || step === target)
      transitions.reset(tx, step, { failures: 0, error: null, startedAt: null });
    else if (status === "canceled" || (status === "failed" && run.halted)) transitions.hold(tx, step);
  }
  return { row: run.row, environment, warnings };
}
