import { randomUUID } from "node:crypto";
import { attempt, RigError } from "../../api/errors.js";
import { LIMITS } from "../../api/limits.js";
import { ensure } from "../../base/collections.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import { NotReady } from "../../base/not-ready.js";
import { explain, outage } from "../../platform/store/database.js";
import type { BatchWork } from "../../platform/store/group-commit.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { finishTasks } from "../state/lifetime.js";
import { type Actions, type CallAction, interrupted } from "./action.js";
import { ActiveRuns, isActive } from "./active-runs.js";
import { Attempts, type Outcome, type Report, timedOut } from "./attempts.js";
import { acceptOutput } from "./output.js";
import type { PlanStep } from "./plan.js";
import { identityOf, prepare, renderOutputs } from "./prepare.js";
import type { Run, Step } from "./run.js";
import { RunEnvironment } from "./run-environment.js";
import type { RunRow } from "./tables.js";
import { storedError, Transitions } from "./transitions.js";

/** A step that waits on something outside the engine, as the commit that ends the wait sees it. */
export interface Wait {
  step: PlanStep;
  /** What `finish` takes for this output, or why the step may not have it. It stages nothing. */
  accept(output: unknown): Outcome;
  /** Ends the attempt, and starts whatever that makes ready. */
  finish(outcome: Outcome): Promise<void>;
}

/** Runs plans. One commit ends a step and starts all that were waiting for it; their work begins after that commit. */
export class Engine {
  readonly activeRuns: ActiveRuns;
  readonly transitions: Transitions;
  readonly attempts: Attempts;
  /** By run. They do not survive the process. */
  readonly environments = new Map<string, RunEnvironment>();
  /** The launch ids of attempts whose commit has not been seen to land, and whose work has thus not begun. */
  readonly #unlaunched = new Set<string>();
  readonly #recovery: Loop;
  readonly #prepared = new Set<string>();
  readonly #resumption: Loop;
  readonly #clock: Loop;
  #dispatching = false;
  #stopping = false;

  constructor(
    readonly store: Store,
    readonly actions: Actions,
    log: Log,
  ) {
    this.activeRuns = new ActiveRuns(actions);
    this.transitions = new Transitions(this.activeRuns, log);
    const report = this.batch(async (tx, reports: Report[]) =>
      reports.map(({ run, step: name, launchId, outcome }) => {
        const step = this.activeRuns.runs.get(run)?.step(name);
        return step?.isRunning(launchId) ? this.#settle(tx, step, outcome) : undefined;
      }),
    );
    this.attempts = new Attempts(store, log, report);
    this.#resumption = new Loop("slow templates", log, () => this.write(() => this.#resumePrepared()));
    this.#recovery = new Loop("run recovery", log, () => this.write((tx) => this.#recover(tx)));
    this.#clock = new Loop("step timers", log, () => this.write((tx) => this.#tick(tx)));
    this.transitions.on("due", (at) => this.#clock.wakeIn(at - Date.now()));
    this.transitions.on("run", ({ id }) => this.activeRuns.runs.has(id) || this.environments.delete(id));
    store.on("lose", () => this.activeRuns.forget());
    store.on("recover", () => this.#recovery.wake());
  }

  /** Takes up the runs that were active. Every action must be registered by now. */
  start(): void {
    this.#recovery.wake();
  }

  async stop(): Promise<void> {
    this.#stopping = true;
    await Promise.all([this.#recovery.stop(), this.#resumption.stop(), this.#clock.stop()]);
    await this.attempts.stop();
  }

  /** A write that may change runs. Whatever it makes ready starts in the same commit. */
  write<T>(work: (tx: Transaction) => T | Promise<T>): Promise<T> {
    return this.batch(async (tx) => [await work(tx)])(undefined);
  }

  /** The same for hot paths, as `Store.operation`. */
  batch<I, O>(work: BatchWork<I, O>): (input: I) => Promise<O> {
    return this.store.operation(async (tx, inputs: I[]) => {
      await this.activeRuns.enter(tx);
      const outputs = await work(tx, inputs);
      await this.#dispatch(tx);
      return outputs;
    });
  }

  /** The step that waits on `handle`, for use inside another feature's write. */
  async waitingOn(tx: Transaction, handle: string): Promise<Wait | undefined> {
    await this.activeRuns.enter(tx);
    const step = this.activeRuns.waits.get(handle);
    if (!step) return undefined;
    return {
      step: step.plan,
      accept: (output) => attempt(() => acceptOutput(step, output, this.runEnvironment(step.run))),
      finish: async (outcome) => {
        if (this.activeRuns.waits.get(handle) === step) this.#settle(tx, step, outcome);
        await this.#dispatch(tx);
      },
    };
  }

  runEnvironment({ row }: { row: RunRow }): RunEnvironment {
    return ensure(this.environments, row.id, () => RunEnvironment.recover(row));
  }

  #settle(tx: Transaction, step: Step, outcome: Outcome): void {
    if (typeof outcome === "string") this.transitions.complete(tx, step, outcome);
    else this.transitions.fail(tx, step, storedError(outcome, this.runEnvironment(step.run).masker));
  }

  async #dispatch(tx: Transaction): Promise<void> {
    // An action's `begin` may come back here through the queue. The loop below then sees what that changed.
    if (this.#dispatching) return;
    this.#dispatching = true;
    try {
      const finished: string[] = [];
      for (let run = this.#nextChanged(); ; run = this.#nextChanged()) {
        const step = this.#stopping ? undefined : run ? (run.next("wait") ?? run.next("light")) : this.#nextForSlot();
        if (step) await this.#start(tx, step);
        else if (!run) break;
        else {
          await this.#conclude(tx, run);
          this.activeRuns.changed.delete(run);
          if (!isActive(run.row)) finished.push(run.id);
          else if (run.next("heavy")) this.activeRuns.awaitingSlot.get(run.row.priority)?.add(run);
        }
      }
      if (finished.length > 0) await finishTasks(tx, finished);
    } finally {
      this.#dispatching = false;
    }
  }

  #nextChanged(): Run | undefined {
    return this.activeRuns.changed.values().next().value;
  }

  /** Runs of one priority take turns. */
  #nextForSlot(): Step | undefined {
    if (this.activeRuns.slotsTaken >= LIMITS.stepsAtOnce) return undefined;
    for (const runs of this.activeRuns.awaitingSlot.values()) {
      for (const run of runs) {
        runs.delete(run);
        const step = run.next("heavy");
        if (step) return step;
      }
    }
    return undefined;
  }

  async #start(tx: Transaction, step: Step): Promise<void> {
    const { action } = step;
    const launchId = randomUUID();
    const runEnvironment = this.runEnvironment(step.run);
    try {
      const prepared = await prepare(tx.db, step, launchId, runEnvironment);
      if (!prepared) return this.transitions.complete(tx, step, "null", "skipped");
      const { start, storedConfig, timeoutMs } = prepared;
      const dueAt = timeoutMs === undefined ? null : tx.now + timeoutMs;
      const handle = "begin" in action ? await action.begin(tx, start) : null;
      this.transitions.begin(tx, step, { launchId, handle, dueAt }, storedConfig);
      if ("begin" in action) return;
      this.#unlaunched.add(launchId);
      tx.afterCommit(() => {
        this.#unlaunched.delete(launchId);
        if (step.isRunning(launchId))
          this.attempts.launch(step, start, runEnvironment, dueAt, (call) => action.run(call));
      });
    } catch (thrown) {
      if (thrown instanceof NotReady) this.#comeBack(step.run, thrown, step);
      else this.#settle(tx, step, failureOnly(thrown));
    }
  }

  /** Looks at the run again when its slow template or schema is ready. Its other steps go on meanwhile. */
  #comeBack(run: Run, { ready }: NotReady, step?: Step): void {
    if (step) {
      run.preparing.add(step);
      this.activeRuns.changed.add(run);
    }
    void ready.then(() => {
      if (step) run.preparing.delete(step);
      this.#prepared.add(run.id);
      this.#resumption.wake();
    });
  }

  #resumePrepared(): void {
    for (const id of this.#prepared) {
      const run = this.activeRuns.runs.get(id);
      if (run) this.activeRuns.changed.add(run);
    }
    this.#prepared.clear();
  }

  /** Gives a run in which nothing more can start at once the status that its steps add up to. */
  async #conclude(tx: Transaction, run: Run): Promise<void> {
    const { count, ready, halted } = run;
    const more = count.retrying + ready.wait.size + ready.light.size + ready.heavy.size;
    const { transitions } = this;
    if (run.failedWithOpenWaits) {
      if (run.row.status !== "waiting") transitions.setRun(tx, run, "waiting", { error: firstError(run, "failed") });
    } else if (count.running > 0 || (more > 0 && !halted)) {
      if (run.row.status !== "running") transitions.setRun(tx, run, "running");
    } else if (count.waiting > 0 && !halted) {
      if (run.row.status !== "waiting") transitions.setRun(tx, run, "waiting", { error: firstError(run, "waiting") });
    } else if (count.failed > 0) {
      const error = firstError(run, "failed");
      for (const step of run.having("retrying", "waiting")) transitions.close(tx, step, "failed");
      transitions.setRun(tx, run, "failed", { error });
    } else {
      const runEnvironment = this.runEnvironment(run);
      try {
        transitions.setRun(tx, run, "succeeded", { outputs: await renderOutputs(tx.db, run, runEnvironment) });
      } catch (thrown) {
        if (thrown instanceof NotReady) return this.#comeBack(run, thrown);
        const error = storedError(failureOnly(thrown), runEnvironment.masker);
        const status = error.error === "variable_missing" ? "waiting" : "failed";
        if (run.row.status !== status) transitions.setRun(tx, run, status, { error });
      }
    }
  }

  /** Deals with running steps that have no attempt here: the node has restarted, or a commit's answer was lost. */
  #recover(tx: Transaction): void {
    for (const run of this.activeRuns.runs.values()) {
      for (const step of run.having("running")) {
        const { action } = step;
        const { launchId, attempts } = step.state;
        if ("begin" in action || launchId === null || this.attempts.has(step)) continue;
        if (this.#unlaunched.has(launchId)) this.transitions.reset(tx, step, { attempts: attempts - 1 });
        else tx.afterCommit(() => step.isRunning(launchId) && this.#rejoin(step, action, launchId));
      }
    }
    tx.afterCommit(() => {
      this.#unlaunched.clear();
      this.#clock.wake();
    });
  }

  #rejoin(step: Step, action: CallAction, launchId: string): void {
    const runEnvironment = this.runEnvironment(step.run);
    // Work that died with the node was interrupted, however long ago its time ran out.
    const dueAt = action.outlivesNode ? step.state.dueAt : null;
    this.attempts.launch(step, identityOf(step, launchId, runEnvironment), runEnvironment, dueAt, (call) =>
      action.recover ? action.recover(call) : Promise.reject(interrupted()),
    );
  }

  async #tick(tx: Transaction): Promise<void> {
    let soonest = Number.POSITIVE_INFINITY;
    for (const step of [...this.activeRuns.timed]) {
      const was = step.state;
      if (was.dueAt === null) continue;
      if (was.dueAt > tx.now) soonest = Math.min(soonest, was.dueAt);
      else if (was.status === "retrying") this.transitions.reset(tx, step);
      else {
        this.#settle(tx, step, timedOut());
        await this.transitions.abandon(tx, step, was, "The step timed out.");
      }
    }
    if (Number.isFinite(soonest)) tx.afterCommit(() => this.#clock.wakeIn(soonest - Date.now()));
  }
}

/** Only an outage may fail the commit. Anything else would fail it each time, and with it every other run. */
function failureOnly(thrown: unknown): RigError {
  if (outage(thrown)) throw thrown;
  return RigError.from(explain(thrown));
}

function firstError(run: Run, status: "failed" | "waiting"): RunRow["error"] {
  const [step] = run.having(status);
  const error = step?.state.error;
  return error ? { ...error, message: `${step.plan.name}: ${error.message}`, step: step.plan.name } : null;
}
