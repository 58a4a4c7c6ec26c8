import { attempt } from "../../api/errors.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import type { BatchWork } from "../../platform/store/group-commit.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Schedule, Timer } from "../../platform/timer/timer.js";
import { type Actions, type CallAction, interrupted } from "./action.js";
import { ActiveRuns } from "./active-runs.js";
import { Attempts, type Report, timedOut } from "./attempts.js";
import { Dispatcher } from "./dispatcher.js";
import { acceptOutput, type Outcome } from "./output.js";
import type { PlanStep } from "./plan.js";
import { identityOf } from "./prepare.js";
import type { Run, Step } from "./run.js";
import { RunData } from "./run-data.js";
import type { RunEnvironment } from "./run-environment.js";
import { Transitions } from "./transitions.js";
import { entryId, type Vault } from "./vault.js";

/** A step that waits on something outside the engine, as the commit that ends the wait sees it. */
export interface Wait {
  step: PlanStep;
  runEnvironment: RunEnvironment;
  /** Adds secrets to those that the run hides. */
  hide(secrets: string[]): RunEnvironment;
  /** What `finish` takes for this output, or why the step may not have it. It stages nothing. */
  accept(output: unknown): Outcome;
  /** Ends the attempt, and starts whatever that makes ready. */
  finish(outcome: Outcome): Promise<void>;
}

/** Runs plans. One commit ends a step and starts all that were waiting for it; their work begins after that commit. */
export class Engine {
  readonly activeRuns: ActiveRuns;
  readonly data: RunData;
  readonly transitions: Transitions;
  readonly attempts: Attempts;
  readonly #dispatcher: Dispatcher;
  readonly #recovery: Loop;
  readonly #dueSteps: Schedule;

  constructor(
    readonly store: Store,
    readonly actions: Actions,
    readonly vault: Vault,
    timer: Timer,
    log: Log,
  ) {
    this.activeRuns = new ActiveRuns(actions, vault);
    this.data = new RunData(vault);
    this.transitions = new Transitions(this.activeRuns, this.data, log);
    const report = this.batch(async (tx, reports: Report[]) =>
      reports.map(({ run, step: name, launchId, outcome, hidden }) => {
        // A run with a call under way is never unloaded.
        const step = this.activeRuns.loaded.get(run)?.step(name);
        if (!step?.isRunning(launchId)) return undefined;
        if (hidden.length > 0) this.setEnvironment(tx, step.run, step.run.environment.with({ hidden }));
        return this.transitions.settle(tx, step, outcome);
      }),
    );
    this.attempts = new Attempts(store, this.data, log, report);
    this.#dispatcher = new Dispatcher(this, log);
    this.#recovery = new Loop("run recovery", log, () => this.write((tx) => this.#recover(tx)));
    this.#dueSteps = timer.schedule("step timers", () => this.write((tx) => this.#runDueSteps(tx)));
    this.transitions.on("due", (inMs) => this.#dueSteps.dueAt(store.clock.now() + inMs));
    store.on("lose", () => this.activeRuns.forget());
    store.on("recover", () => this.#recovery.wake());
  }

  /** Takes up the runs that were active. Every action must be registered by now. */
  start(): void {
    this.#recovery.wake();
  }

  async stop(): Promise<void> {
    await Promise.all([this.#dispatcher.stop(), this.#recovery.stop(), this.#dueSteps.stop()]);
    await this.attempts.stop();
  }

  /** A write that may change runs. Whatever it makes ready starts in the same commit. */
  write<T>(work: (tx: Transaction) => T | Promise<T>): Promise<T> {
    return this.batch(async (tx) => [await work(tx)])(undefined);
  }

  /** The same for hot paths, as `Store.operation`. */
  batch<I, O>(work: BatchWork<I, O>): (input: I) => Promise<O> {
    return this.store.operation((tx, inputs: I[]) => this.within(tx, async () => work(tx, inputs)));
  }

  /** The same inside another feature's write. */
  async within<T>(tx: Transaction, work: () => Promise<T>): Promise<T> {
    await this.activeRuns.enter(tx);
    const result = await work();
    await this.#dispatcher.dispatch(tx);
    return result;
  }

  /** Change the run in the same write, so that it is read anew if the commit fails. */
  setEnvironment(tx: Transaction, run: Run, environment: RunEnvironment): void {
    run.environment = environment;
    this.vault.replace(tx, entryId(run.id, "#values"), JSON.stringify(environment.values));
  }

  /** The step that waits on `handle`, for use inside another feature's write. */
  async waitingOn(tx: Transaction, handle: string): Promise<Wait | undefined> {
    const find = async (): Promise<Step | undefined> => {
      const ref = this.activeRuns.waits.get(handle);
      return ref && (await this.activeRuns.get(tx, ref.run))?.step(ref.step);
    };
    await this.activeRuns.enter(tx);
    const step = await find();
    if (!step) return undefined;
    return {
      step: step.plan,
      runEnvironment: step.run.environment,
      hide: (hidden) => {
        if (hidden.length > 0) this.setEnvironment(tx, step.run, step.run.environment.with({ hidden }));
        return step.run.environment;
      },
      accept: (output) => attempt(() => acceptOutput(step.plan, output, step.run.environment)),
      finish: async (outcome) => {
        const waiting = await find();
        if (waiting) this.transitions.settle(tx, waiting, outcome);
        await this.#dispatcher.dispatch(tx);
      },
    };
  }

  /** Deals with running steps that have no attempt here: the node has restarted, or a commit's answer was lost. */
  #recover(tx: Transaction): void {
    const { unlaunched } = this.#dispatcher;
    for (const run of this.activeRuns.loaded.values()) {
      for (const step of run.having("running")) {
        const { action } = step;
        const { launchId, attempts } = step.state;
        if ("begin" in action || launchId === null || this.attempts.has(step)) continue;
        if (unlaunched.has(launchId)) this.transitions.reset(tx, step, { attempts: attempts - 1 });
        else tx.afterCommit(() => step.isRunning(launchId) && this.#rejoin(step, action, launchId));
      }
    }
    tx.afterCommit(() => {
      unlaunched.clear();
      this.#dueSteps.scan();
    });
  }

  #rejoin(step: Step, action: CallAction, launchId: string): void {
    const { dueAt, waitMs } = step.state;
    // Work that died with the node was interrupted, however long ago its time ran out.
    const timeoutMs =
      action.outlivesNode && dueAt !== null
        ? Math.min(dueAt - this.store.clock.now(), waitMs ?? Number.POSITIVE_INFINITY)
        : undefined;
    this.attempts.launch(step, identityOf(step, launchId), timeoutMs, (call) =>
      action.recover ? action.recover(call) : Promise.reject(interrupted()),
    );
  }

  /** Retries the steps whose pause is over and times out waits. Resolves to when the next is due. */
  async #runDueSteps(tx: Transaction): Promise<number> {
    let soonestMs = Number.POSITIVE_INFINITY;
    for (const [key, timed] of [...this.activeRuns.timed]) {
      const leftMs = Math.min(timed.dueAt - tx.now, timed.deadline - performance.now());
      if (leftMs > 0) soonestMs = Math.min(soonestMs, leftMs);
      if (leftMs > 0 || this.activeRuns.timed.get(key) !== timed) continue;
      const step = (await this.activeRuns.find(tx, timed.run)).step(timed.step);
      const was = step.state;
      if (was.status === "retrying") this.transitions.reset(tx, step);
      else this.transitions.settle(tx, step, timedOut());
      await this.transitions.abandon(tx, step, was, "The step timed out.");
      this.activeRuns.unloadIdle();
    }
    return this.store.clock.now() + soonestMs;
  }
}
