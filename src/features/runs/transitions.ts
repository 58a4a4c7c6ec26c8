import { EventEmitter } from "node:events";
import type { ErrorJson, RigError } from "../../api/errors.js";
import type { RunStatus, StepStatus } from "../../api/runs.js";
import type { JsonObject } from "../../base/json.js";
import type { Log } from "../../base/log.js";
import type { Masker } from "../../base/masker.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { recordId } from "../state/ids.js";
import { stateRecords } from "../state/tables.js";
import type { ActiveRuns } from "./active-runs.js";
import { LONGEST_WAIT_SEC } from "./project.js";
import type { Run, Step, StepState } from "./run.js";
import type { RunRow } from "./tables.js";

/** Larger outputs are read back when a step needs them. */
const CACHED_CHARACTERS = 65_536;
const LONGEST_BACKOFF_MS = 300_000;
const LONGEST_MESSAGE = 4000;
/** How often a repeatable step is run again after the node died under it, in case the step is the cause. */
const MOST_INTERRUPTIONS = 20;

interface Committed {
  step: [{ action: string; status: StepStatus; failed: boolean; durationMs: number | undefined }];
  run: [{ id: string; status: RunStatus; durationMs: number | undefined }];
  /** A step has a `dueAt`. */
  due: [at: number];
}

export function storedError(error: RigError, masker: Masker): ErrorJson {
  const { message, ...rest } = masker.value(error.toJSON());
  return { ...rest, message: message.length > LONGEST_MESSAGE ? `${message.slice(0, LONGEST_MESSAGE)}…` : message };
}

/** Every change of status, with its row, its event and its log line. Listeners are told after the commit. */
export class Transitions extends EventEmitter<Committed> {
  constructor(
    private readonly activeRuns: ActiveRuns,
    private readonly log: Log,
  ) {
    super();
  }

  begin(tx: Transaction, step: Step, changes: Partial<StepState>, config: JsonObject): void {
    const { attempts, startedAt } = step.state;
    const begun = { attempts: attempts + 1, startedAt: startedAt ?? tx.now, error: null };
    this.#step(tx, step, "running", { ...begun, ...changes }, config);
  }

  /** Stores `json` as the next version of the step's output. */
  complete(tx: Transaction, step: Step, json: string, status: StepStatus = "succeeded", error?: ErrorJson): void {
    const { run, plan } = step;
    const version = (step.state.version ?? 0) + 1;
    const ref = { taskId: run.id, key: plan.name, version };
    // Not `appendAt`, whose limit is on JSON text: the largest output is longer than that once it is escaped.
    tx.insert(stateRecords, { id: recordId(ref), ...ref, at: tx.now, payloadJson: json, dependencies: plan.dependsOn });
    step.cached = json.length <= CACHED_CHARACTERS ? { value: JSON.parse(json) } : undefined;
    this.#step(tx, step, status, { version, size: json.length, error: error ?? null, finishedAt: tx.now, dueAt: null });
  }

  /** Does what the step's policy says about a failed attempt. */
  fail(tx: Transaction, step: Step, error: ErrorJson): void {
    const { maxAttempts, backoffMs, onFailure, idempotent } = step.plan;
    const failures = step.state.failures + 1;
    if (error.error === "step_interrupted" && idempotent && step.state.attempts < maxAttempts + MOST_INTERRUPTIONS) {
      this.reset(tx, step);
    } else if (error.error === "step_interrupted" || error.error === "variable_missing") {
      this.#step(tx, step, "waiting", { error, dueAt: null, finishedAt: tx.now });
    } else if (failures < maxAttempts && error.final !== true) {
      const backoff = Math.min(backoffMs * 2 ** Math.min(failures - 1, 30), Math.max(backoffMs, LONGEST_BACKOFF_MS));
      const waitMs = typeof error.retryAfterMs === "number" ? error.retryAfterMs : backoff;
      const dueAt = tx.now + Math.ceil(Math.min(waitMs, LONGEST_WAIT_SEC * 1000));
      this.#step(tx, step, "retrying", { error, failures, dueAt });
    } else if (onFailure === "skip") {
      this.complete(tx, step, "null", "skipped", error);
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
    step.cached = undefined;
    const cleared = { launchId: null, handle: null, dueAt: null, finishedAt: null };
    this.activeRuns.set(tx, step, { status: "pending", ...cleared, ...changes }, null);
  }

  /** Lets go of what a running step waits on. Change the step first: letting go may report back to the engine. */
  async abandon(tx: Transaction, step: Step, was: StepState, reason: string): Promise<void> {
    if (was.status === "running" && was.handle !== null && "abandon" in step.action) {
      await step.action.abandon(tx, was.handle, reason);
    }
  }

  setRun(tx: Transaction, run: Run, status: RunStatus, changes: Partial<RunRow> = {}): void {
    const finishedAt = status === "running" || status === "waiting" ? null : tx.now;
    this.activeRuns.setRun(tx, run, { status, finishedAt, error: null, outputs: null, ...changes });
    // It may wait for days.
    if (status === "waiting") for (const step of run.steps.values()) step.cached = undefined;
    this.announce(tx, run, status === "running" ? "resumed" : status);
  }

  announce(tx: Transaction, { row }: Run, what: string): void {
    const { id, name, status, error, startedAt, finishedAt } = row;
    tx.emit(`run.${what}`, id, { name, error: error?.message });
    tx.afterCommit(() => {
      this.log.info({ run: id, name, error: error?.message }, `run ${what}`);
      this.emit("run", { id, status, durationMs: finishedAt === null ? undefined : finishedAt - startedAt });
    });
  }

  #step(tx: Transaction, step: Step, status: StepStatus, changes: Partial<StepState>, config?: JsonObject): void {
    this.activeRuns.set(tx, step, { status, ...changes }, config);
    const { attempts: attempt, startedAt, finishedAt, dueAt, error } = step.state;
    const { name, action } = step.plan;
    const run = step.run.id;
    const what = status === "running" ? "started" : status;
    const durationMs = startedAt === null || finishedAt === null ? undefined : finishedAt - startedAt;
    const retryInMs = status === "retrying" && dueAt !== null ? dueAt - tx.now : undefined;
    const data = { step: name, attempt, duration_ms: durationMs, retry_in_ms: retryInMs, error: error?.message };
    tx.emit(`step.${what}`, run, data);
    const timed = this.activeRuns.timed.has(step);
    tx.afterCommit(() => {
      this.log[error ? "warn" : "debug"]({ run, ...data }, `step ${what}`);
      if (timed && dueAt !== null) this.emit("due", dueAt);
      if (status !== "running") this.emit("step", { action, status, failed: error !== null, durationMs });
    });
  }
}
