import { and, inArray, sql } from "drizzle-orm";
import { parseUserJson } from "../../api/data.js";
import { attempt, RigError } from "../../api/errors.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Alerts } from "../alerts/alerts.js";
import { type AlertDraft, type Answer, choice } from "../alerts/definition.js";
import { preview } from "../messages/notices.js";
import { cancelRun } from "./cancel.js";
import type { Engine } from "./engine.js";
import type { ResumeOptions } from "./resume.js";
import type { Step } from "./run.js";
import { type RunRow, runs, type StepRow, stepId, steps, stepsOf } from "./tables.js";

export const RESUME = choice("resume", "Resume");
const CANCEL = choice("cancel", "Cancel the run");
const STEP_CHOICES = [
  choice("retry", "Run it again"),
  choice("output", "Give its output", true),
  choice("skip", "Skip it"),
];

/** What an alert shows of a run. The plan and the outputs can be large. */
const { id, name, status, error, sourceSeat, sourceHost, startedAt, finishedAt } = runs;
export const HEAD = { id, name, status, error, sourceSeat, sourceHost, startedAt, finishedAt };
export type RunSummary = Pick<RunRow, keyof typeof HEAD>;

export type Resume = (options: ResumeOptions) => Promise<unknown>;

export function senderOf(run: RunSummary): AlertDraft["from"] {
  return { seat: run.sourceSeat, host: run.sourceHost };
}

function stepAlert(run: RunSummary, step: string, state: Pick<StepRow, "error" | "finishedAt">): AlertDraft {
  const summary = `${run.name}, step ${step}: ${state.error?.message}`;
  const lacksVariable = state.error?.error === "variable_missing";
  return {
    subject: stepId(run.id, step),
    since: state.finishedAt ?? run.startedAt,
    summary: preview(summary),
    detail: `${summary}\n${state.error?.hint}`,
    choices: [...STEP_CHOICES, CANCEL],
    from: senderOf(run),
    action: lacksVariable
      ? `rig resume ${run.id}`
      : `rig resume ${run.id} --step ${step} --output JSON   # or --skip; without --step it runs again`,
  };
}

/** Every step is done, and the run's outputs lack a variable. */
function outputsWait({ status, error }: RunSummary): boolean {
  return status === "waiting" && error !== null && error.step === undefined;
}

function outputsAlert(run: RunSummary, since: number): AlertDraft {
  const summary = `${run.name}: ${run.error?.message}`;
  const detail = `${summary}\n${run.error?.hint}`;
  const action = `rig resume ${run.id}`;
  return {
    subject: run.id,
    since,
    summary: preview(summary),
    detail,
    choices: [RESUME, CANCEL],
    from: senderOf(run),
    action,
  };
}

/** Steps that wait for a person, and failed steps of runs that stay open only for other steps' results. */
async function storedWaits(tx: Transaction, runIds?: string[]): Promise<AlertDraft[]> {
  const open = await tx.db
    .select({ ...HEAD, stopsRun: sql<boolean>`strpos(plan, '"failureStops":"run"') > 0` })
    .from(runs)
    .where(and(inArray(runs.status, ["running", "waiting"]), runIds && inArray(runs.id, runIds)));
  const drafts: AlertDraft[] = [];
  for (const run of open) {
    if (outputsWait(run)) drafts.push(outputsAlert(run, run.startedAt));
    const failedToo = run.status === "waiting" && run.stopsRun;
    const stuck = await tx.db
      .select({ id: steps.id, error: steps.error, finishedAt: steps.finishedAt })
      .from(steps)
      .where(and(stepsOf(run.id), inArray(steps.status, failedToo ? ["waiting", "failed"] : ["waiting"])));
    for (const step of stuck) drafts.push(stepAlert(run, step.id.slice(run.id.length + 1), step));
  }
  return drafts;
}

export function defineStepAlerts(alerts: Alerts, engine: Engine, resume: Resume): void {
  async function answer({ alert, choice, text = "", env }: Answer): Promise<void> {
    const [id = "", step = ""] = alert.subject.split("/");
    if (choice === CANCEL.id) await cancelRun(engine, id);
    else if (choice === RESUME.id) await resume({ id, env });
    else if (choice === "retry") await resume({ id, env, retry: step });
    else if (choice === "skip") await resume({ id, env, answer: { step } });
    else {
      if (text.trim() === "")
        throw new RigError("answer_required", "The output is empty.", "Give it, or skip the step.");
      const value = attempt(() => parseUserJson("output", text));
      await resume({ id, env, answer: { step, output: value instanceof RigError ? text : value } });
    }
  }

  const waiting = alerts.define({
    code: "step.waiting",
    severity: "warning",
    kind: "step",
    answer,
    causes: {
      subjects: async (tx) => (await storedWaits(tx)).map(({ subject }) => subject),
      describe: (tx, subjects) =>
        storedWaits(
          tx,
          subjects.map((subject) => subject.split("/")[0] ?? ""),
        ),
    },
  });
  function update(tx: Transaction, { run, plan, state }: Step): void {
    const failedInOpenRun = state.status === "failed" && run.row.status === "waiting" && run.halted;
    if (state.status === "waiting" || failedInOpenRun) waiting.raise(tx, stepAlert(run.row, plan.name, state));
    else waiting.clear(tx, stepId(run.id, plan.name));
  }
  engine.transitions.onStep.push(update);
  engine.transitions.onRun.push((tx, run) => {
    if (outputsWait(run.row)) waiting.raise(tx, outputsAlert(run.row, tx.now));
    else waiting.clear(tx, run.id);
    if (run.count.failed > 0) for (const step of run.having("failed")) update(tx, step);
  });
}
