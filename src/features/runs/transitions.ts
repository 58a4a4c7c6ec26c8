import { EventEmitter } from "node:events";
import { type ErrorJson, RigError } from "../../api/errors.js";
import type { RunStatus, StepStatus } from "../../api/runs.js";
import { backoffMs } from "../../base/backoff.js";
import type { JsonObject } from "../../base/json.js";
import type { Log } from "../../base/log.js";
import type { Masker } from "../../base/masker.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { ActiveRuns } from "./active-runs.js";
import { NO_OUTPUT, type Outcome, type Output } from "./output.js";
import { LONGEST_WAIT_SEC } from "./project.js";
import type { Run, Step, StepState } from "./run.js";
import type { RunData } from "./run-data.js";
import type { RunHead } from "./tables.js";

const LONGEST_BACKOFF_MS = 300_000;
const LONGEST_MESSAGE = 4000;
/** How often a repeatable step is run again after the node died under it, in case the step is the cause. */
const MOST_INTERRUPTIONS = 20;

interface Committed {
  step: [{ action: string; status: StepStatus; failed: boolean; durationMs: number | undefined }];
  run: [{ id: string; status: RunStatus; durationMs: number | undefined }];
  /** A step is to be retried, or its wait timed out. */
  due: [inMs: number];
}

export function storedError(error: RigError, masker: Masker): ErrorJson {
  const { message, ...rest } = masker.value(error.toJSON());
  return { ...rest, message: message.length > LONGEST_MESSAGE ? `${message.slice(0, LONGEST_MESSAGE)}…` : message };
}

function dueIn({ now }: Transaction, waitMs: number | undefined): Pick<StepState, "dueAt" | "waitMs"> {
  return waitMs === undefined ? { dueAt: null, waitMs: null } : { dueAt: now + waitMs, waitMs };
}

/** Every change of status, with its row, its event and its log line. Listeners are told after the commit. */
export class Transitions extends EventEmitter<Committed> {
  /** Called inside the transaction, after a step's status has changed. */
  readonly onStep: Array<(tx: Transaction, step: Step) => void> = [];
  /** The same for a run's. */
  readonly onRun: Array<(tx: Transaction, run: Run) => void> = [];
  /** Called before a run that had ended is resumed. */
  readonly onReopen: Array<(tx: Transaction, finishedAt: number) => Promise<void>> = [];

  constructor(
    private readonly activeRuns: ActiveRuns,
    private readonly data: RunData,
    private readonly log: Log,
  ) {
    super();
  }

  begin(
    tx: Transaction,
    step: Step,
    changes: Partial<StepState>,
    timeoutMs: number | undefined,
    config: JsonObject,
  ): void {
    const { attempts, startedAt } = step.state;
    const begun = { attempts: attempts + 1, startedAt: startedAt ?? tx.now, error: null };
    this.#step(tx, step, "running", { ...begun, ...dueIn(tx, timeoutMs), ...changes }, config);
  }

  /** Ends an attempt. */
  settle(tx: Transaction, step: Step, outcome: Outcome): void {
    if (outcome instanceof RigError) this.#fail(tx, step, storedError(outcome, step.run.environment.masker));
    else this.complete(tx, step, outcome);
  }

  /** Stores the next version of the step's output. */
  complete(tx: Transaction, step: Step, output: Output, status: StepStatus = "succeeded", error?: ErrorJson): void {
    const version = (step.state.version ?? 0) + 1;
    this.data.addOutput(tx, step, version, output);
    this.#step(tx, step, status, {
      version,
      size: output.json.length,
      error: error ?? null,
      finishedAt: tx.now,
      dueAt: null,
    });
  }

  /** Does what the step's policy says about a failed attempt. */
  #fail(tx: Transaction, step: Step, error: ErrorJson): void {
    const { maxAttempts, backoffMs: firstMs, onFailure, idempotent } = step.plan;
    const failures = step.state.failures + 1;
    if (error.error === "step_interrupted" && idempotent && step.state.attempts < maxAttempts + MOST_INTERRUPTIONS) {
      this.reset(tx, step);
    } else if (error.error === "step_interrupted" || error.error === "variable_missing") {
      this.#step(tx, step, "waiting", { error, dueAt: null, finishedAt: tx.now });
    } else if (failures < maxAttempts && error.final !== true) {
      const backoff = backoffMs({ firstMs, maxMs: LONGEST_BACKOFF_MS }, failures);
      const waitMs = typeof error.retryAfterMs === "number" ? error.retryAfterMs : backoff;
      const due = dueIn(tx, Math.ceil(Math.min(waitMs, LONGEST_WAIT_SEC * 1000)));
      this.#step(tx, step, "retrying", { error, failures, ...due });
    } else if (onFailure === "skip") {
      this.complete(tx, step, NO_OUTPUT, "skipped", error);
    } else {
      this.#step(tx, step, onFailure === "ask" ? "waiting" : "failed", { error, dueAt: null, finishedAt: tx.now });
    }
  }

  /** Ends a step with no output. */
  close(tx: Transaction, step: Step, status: "failed" | "canceled"): void {
    this.#step(tx, step, status, { dueAt: null, finishedAt: tx.now });
  }

  /** Leaves a failed or canceled step to a person, in a run that goes on without it. */
  hold(tx: Transaction, step: Step): void {
    const message = "The run was canceled before this step had finished.";
    const error: ErrorJson = { error: "canceled", message, hint: "Run it again, or answer for it." };
    this.#step(tx, step, "waiting", { error: step.state.status === "failed" ? step.state.error : error });
  }

  /** Makes a step one that has yet to run. */
  reset(tx: Transaction, step: Step, changes: Partial<StepState> = {}): void {
    const cleared = { launchId: null, handle: null, dueAt: null, finishedAt: null };
    this.activeRuns.set(tx, step, { status: "pending", ...cleared, ...changes }, null);
    for (const hook of this.onStep) hook(tx, step);
  }

  /** Cancels what a running step waits on. Change the step first, as the cancellation is reported to the engine. */
  async abandon(tx: Transaction, step: Step, was: StepState, reason: string): Promise<void> {
    if (was.status === "running" && was.handle !== null && "abandon" in step.action) {
      await step.action.abandon(tx, was.handle, reason);
    }
  }

  setRun(tx: Transaction, run: Run, status: RunStatus, changes: Partial<RunHead> = {}): void {
    const finishedAt = status === "running" || status === "waiting" ? null : tx.now;
    this.activeRuns.setRun(tx, run, { status, finishedAt, error: null, outputs: null, ...changes });
    this.announce(tx, run, status === "running" ? "resumed" : status);
    for (const hook of this.onRun) hook(tx, run);
  }

  announce(tx: Transaction, { row }: Run, what: string): void {
    const { id, name, status, error, startedAt, finishedAt } = row;
    tx.emit(`run.${what}`, id, { name, error: error?.message });
    tx.afterCommit(() => {
      this.log.info({ run: id, name, error: error?.message }, `run ${what}`);
      this.emit("run", {
        id,
        status,
        durationMs: finishedAt === null ? undefined : Math.max(finishedAt - startedAt, 0),
      });
    });
  }

  #step(tx: Transaction, step: Step, status: StepStatus, changes: Partial<StepState>, config?: JsonObject): void {
    this.activeRuns.set(tx, step, { status, ...changes }, config);
    const { attempts: attempt, startedAt, finishedAt, dueAt, error } = step.state;
    const { name, action } = step.plan;
    const run = step.run.id;
    const what = status === "running" ? "started" : status;
    const durationMs = startedAt === null || finishedAt === null ? undefined : Math.max(finishedAt - startedAt, 0);
    const retryInMs = status === "retrying" && dueAt !== null ? dueAt - tx.now : undefined;
    const data = { step: name, attempt, duration_ms: durationMs, retry_in_ms: retryInMs, error: error?.message };
    tx.emit(`step.${what}`, run, data);
    for (const hook of this.onStep) hook(tx, step);
    const timed = status === "retrying" || step.lane === "wait";
    tx.afterCommit(() => {
      this.log[error ? "warn" : "debug"]({ run, ...data }, `step ${what}`);
      if (timed && dueAt !== null) this.emit("due", dueAt - tx.now);
      if (status !== "running") this.emit("step", { action, status, failed: error !== null, durationMs });
    });
  }
}
