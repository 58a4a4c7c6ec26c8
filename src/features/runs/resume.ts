import type { Environment } from "../../api/environment.js";
import { RigError } from "../../api/errors.js";
import { secretsIn } from "../../base/masker.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { reopenTasks } from "../state/lifetime.js";
import { isActive } from "./active-runs.js";
import { changeRun } from "./change-run.js";
import type { Engine } from "./engine.js";
import { acceptOutput } from "./output.js";
import { type Run, reachable } from "./run.js";
import { RunEnvironment, recognized } from "./run-environment.js";
import type { RunRow } from "./tables.js";

export interface ResumeOptions {
  id: string;
  /** Reruns these steps and their descendants. */
  from?: string[] | undefined;
  /** The steps in `from` have no timeout, and their actions are told. */
  debug?: boolean | undefined;
  /** A person's answer for a step that failed or waits. Without `output` it is skipped. */
  answer?: { step: string; output?: unknown } | undefined;
  env: Environment;
  /** Text in which to look for secrets that were sealed. */
  input?: string | undefined;
}

const STUCK = ["failed", "waiting", "canceled", "retrying"] as const;

/** Goes on from a failure, a wait or a cancel. Resolves once the steps that it rolled back have stopped. */
export function resumeRun(engine: Engine, order: ResumeOptions): Promise<RunRow> {
  return changeRun(engine, order.id, (tx, run) => {
    const { callerEnv, texts } = engine.environments.get(run.id) ?? RunEnvironment.recover(run.row);
    // Whoever answers for a step does not mean to change the run's variables.
    const env = order.answer ? { ...callerEnv, ...recognized(run.row, order.env) } : { ...callerEnv, ...order.env };
    const hidden = order.answer ? secretsIn(order.env) : [];
    const runEnvironment = new RunEnvironment(run.id, run.row.plan.folders, env, [...texts, order.input ?? ""], hidden);
    return resume(tx, engine, run, order, runEnvironment);
  });
}

async function resume(
  tx: Transaction,
  engine: Engine,
  run: Run,
  { from = [], debug = false, answer }: ResumeOptions,
  runEnvironment: RunEnvironment,
): Promise<void> {
  const { transitions } = engine;
  const roots = from.map((name) => run.step(name));
  const answered = answer && run.step(answer.step);
  if (answered && !STUCK.some((status) => status === answered.state.status)) {
    const message = `The step ${answered.plan.name} is ${answered.state.status}, and needs no answer.`;
    throw new RigError("invalid_transition", message, "`rig inbox` shows the steps that wait for one.");
  }
  if (run.row.status === "succeeded" && roots.length === 0) {
    const hint = `Run part of it again with \`rig resume ${run.id} --from STEP\`.`;
    throw new RigError("invalid_transition", "The run has succeeded, so there is nothing to resume.", hint);
  }
  const json =
    answered && answer.output !== undefined ? acceptOutput(answered, answer.output, runEnvironment) : undefined;

  // Nothing is refused from here on.
  if (!isActive(run.row)) await reopenTasks(tx, [run.id]);
  engine.environments.set(run.id, runEnvironment);
  const { fingerprints: given } = run.row;
  const fingerprints = answered ? given : runEnvironment.fingerprints(Object.keys(given), given);
  transitions.setRun(tx, run, "running", { fingerprints, cursor: tx.seq(), dismissed: false });
  if (answered) transitions.complete(tx, answered, json ?? "null", json === undefined ? "skipped" : "succeeded");

  for (const step of reachable(roots, "dependents")) {
    const was = step.state;
    const fresh = { round: was.round + 1, failures: 0, error: null, startedAt: null };
    const debugged = debug && roots.includes(step);
    if (step.stored || debugged) transitions.reset(tx, step, { ...fresh, debug: debugged });
    await transitions.abandon(tx, step, was, "The step was rolled back.");
  }
  // Answering one step must not rerun the others, whose effects may have happened.
  const targeted = answered !== undefined || roots.length > 0;
  for (const step of run.having(...STUCK)) {
    const { status, error } = step.state;
    const harmless = error?.error === "variable_missing" || (status === "canceled" && step.plan.idempotent);
    if (!targeted || harmless) transitions.reset(tx, step, { failures: 0, error: null, startedAt: null });
    else if (status === "canceled" || (status === "failed" && run.halted)) transitions.hold(tx, step);
  }
}
