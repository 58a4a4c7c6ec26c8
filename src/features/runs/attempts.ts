import { setTimeout as sleep } from "node:timers/promises";
import { RigError } from "../../api/errors.js";
import { MIB } from "../../api/limits.js";
import { ByteBudget } from "../../base/byte-budget.js";
import { type JsonObject, stringifyJson } from "../../base/json.js";
import type { Log } from "../../base/log.js";
import { untilReady } from "../../base/not-ready.js";
import { outage } from "../../platform/store/database.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Attempt } from "./action.js";
import { abridged, acceptOutput, type Outcome } from "./output.js";
import { type Identity, stateOf, wholeState } from "./prepare.js";
import type { Run, Step } from "./run.js";
import type { RunData } from "./run-data.js";
import { StepLog } from "./step-log.js";
import { stepId } from "./tables.js";

export interface Report {
  run: string;
  step: string;
  launchId: string;
  outcome: Outcome;
  /** Secrets that the attempt has learned of. */
  hidden: string[];
}

interface LiveAttempt {
  launchId: string;
  outlivesNode: boolean;
  abort: AbortController;
  /** Nothing of the attempt runs any more. */
  ended: Promise<unknown>;
  reported: Promise<void>;
}

const REPORT_AGAIN_MS = 200;
/** How long a stopping node lets attempts finish. */
const DRAIN_MS = 2000;
/** Of the outputs that are on their way to the database. Each is copied several times as it is masked and stored. */
const OUTPUTS_IN_FLIGHT_BYTES = 8 * MIB;
const SMALL_OUTPUT_BYTES = 64 * 1024;

export function timedOut(): RigError {
  return new RigError(
    "timeout",
    "The step timed out.",
    "Give it a longer `timeout` (in a pipeline, `timeout_sec`), or find out what held it up.",
  );
}

/** The attempts that are going on in this process. It holds each until its outcome is committed. */
export class Attempts {
  /** Called inside the transaction that stores an event of an action's own. */
  readonly onEvent: Array<(tx: Transaction, run: Run, kind: string, data: JsonObject) => Promise<void>> = [];
  readonly #live = new Map<string, LiveAttempt>();
  readonly #stepLog: StepLog;
  readonly #outputs = new ByteBudget(OUTPUTS_IN_FLIGHT_BYTES);
  #stopped = false;

  constructor(
    private readonly store: Store,
    private readonly data: RunData,
    private readonly log: Log,
    private readonly report: (report: Report) => Promise<unknown>,
  ) {
    this.#stepLog = new StepLog(store, log);
  }

  has(step: Step): boolean {
    return this.#live.get(stepId(step.run.id, step.plan.name))?.launchId === step.state.launchId;
  }

  /** `timeoutMs` is time spent, so a step of the clock neither ends a call early nor lets it go on. */
  launch<T extends Identity>(
    step: Step,
    identity: T,
    timeoutMs: number | undefined,
    work: (call: T & Attempt) => unknown,
  ): void {
    const { run, plan, action } = step;
    const { launchId } = identity;
    const id = stepId(run.id, plan.name);
    const abort = new AbortController();
    let unreserve: (() => void) | undefined;
    const hidden: string[] = [];
    const call = Object.assign(identity, {
      hide: (secrets: string[]) => {
        hidden.push(...secrets.filter((secret) => !identity.runEnvironment.values.hidden.includes(secret)));
        if (hidden.length > 0) identity.runEnvironment = identity.runEnvironment.with({ hidden });
      },
      reserve: async (bytes: number) => {
        unreserve?.();
        unreserve = bytes > SMALL_OUTPUT_BYTES ? await this.#outputs.acquire(bytes) : undefined;
      },
      signal: abort.signal,
      clock: this.store.clock,
      emit: (kind: string, data: JsonObject) =>
        this.store
          .write(async (tx) => {
            tx.emit(kind, run.id, { step: plan.name, ...data });
            for (const hook of this.onEvent) await hook(tx, run, kind, data);
          })
          .catch((err) => this.log.warn({ run: run.id, kind, err }, "an event was not stored")),
      log: this.#stepLog.open(step, identity.runEnvironment.masker),
      state: () => stateOf(this.store.db, this.data, run, wholeState(step)),
    });
    const timer = timeoutMs === undefined ? undefined : setTimeout(() => abort.abort(timedOut()), timeoutMs);
    // After a rollback, the attempt that this one replaces may still be ending.
    const replaced = this.#live.get(id);
    replaced?.abort.abort();
    const ended = this.#perform(step, call, abort, async () => {
      await replaced?.ended;
      abort.signal.throwIfAborted();
      return work(call);
    });
    const reported = ended.then(async (outcome) => {
      clearTimeout(timer);
      await this.#deliver({ run: run.id, step: plan.name, launchId, outcome, hidden });
      unreserve?.();
      if (this.#live.get(id)?.launchId === launchId) this.#live.delete(id);
      if (this.#stopped || !("run" in action)) return;
      await action.release?.(call).catch((err) => this.log.debug({ run: run.id, err }, "an attempt was not released"));
    });
    this.#live.set(id, { launchId, abort, ended, reported, outlivesNode: "run" in action && !!action.outlivesNode });
  }

  /** Ends the attempts of steps that were canceled or rolled back, and resolves once their processes have gone. */
  async endObsolete(run: Run): Promise<void> {
    const over = [...run.steps.values()].flatMap((step) => {
      const live = this.#live.get(stepId(run.id, step.plan.name));
      return live && !step.isRunning(live.launchId) ? live : [];
    });
    for (const { abort } of over) abort.abort();
    await Promise.all(over.map(({ ended }) => ended));
  }

  /** What does not finish in time is ended and not reported, so the next start finds it interrupted. */
  async stop(): Promise<void> {
    const diesWithNode = [...this.#live.values()].filter(({ outlivesNode }) => !outlivesNode);
    await Promise.race([Promise.all(diesWithNode.map(({ reported }) => reported)), sleep(DRAIN_MS, 0, { ref: false })]);
    this.#stopped = true;
    for (const { abort } of diesWithNode) abort.abort();
    await Promise.all(diesWithNode.map(({ ended }) => ended));
  }

  async #perform(step: Step, call: Attempt, abort: AbortController, work: () => Promise<unknown>): Promise<Outcome> {
    try {
      const before = step.plan.config.debug === true ? await call.state() : undefined;
      if (before) this.#showState(call, "before", before);
      // An action runs users' code before it has any effect.
      const output = await untilReady(work);
      const accepted = await untilReady(() => acceptOutput(step.plan, output, call.runEnvironment));
      if (before) {
        const steps = Object.assign({}, before.steps, { [step.plan.name]: { status: "succeeded", output } });
        this.#showState(call, "after", { ...before, steps });
      }
      return accepted;
    } catch (thrown) {
      return RigError.from(abort.signal.aborted ? abort.signal.reason : thrown);
    }
  }

  #showState(call: Attempt, moment: string, { inputs, steps }: Record<string, unknown>): void {
    const state = abridged(call.runEnvironment.masker.json({ inputs, steps }));
    call.log("info", `state ${moment}: ${stringifyJson(state)}`);
    void call.emit("step.debug", { moment, state });
  }

  /** An outcome is kept through an outage of the database, so that the step is not repeated for it. */
  async #deliver(report: Report): Promise<void> {
    while (!this.#stopped) {
      try {
        await this.report(report);
        return;
      } catch (error) {
        if (!outage(error)) {
          this.log.error({ run: report.run, step: report.step, err: error }, "an outcome could not be stored");
          report.outcome = RigError.from(error);
        }
        await sleep(REPORT_AGAIN_MS);
      }
    }
  }
}
