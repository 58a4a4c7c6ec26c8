import { RigError } from "../../api/errors.js";
import { type StepStatus, stepFailure } from "../../api/runs.js";
import { didYouMean } from "../../base/nearest.js";
import type { Action, Actions } from "./action.js";
import type { PlanStep } from "./plan.js";
import type { RunEnvironment } from "./run-environment.js";
import type { RunHead, StepRow } from "./tables.js";

export type StepState = Omit<StepRow, "id" | "action" | "config">;

/** What a step takes to run: nothing, a place in its run, or that and one of the node's slots. */
export type Lane = "wait" | "light" | "heavy";

const NOT_STARTED: StepState = {
  status: "pending",
  attempts: 0,
  failures: 0,
  round: 0,
  debug: false,
  launchId: null,
  handle: null,
  error: null,
  version: null,
  size: 0,
  startedAt: null,
  dueAt: null,
  waitMs: null,
  finishedAt: null,
};

/** Whether dependents may go on. */
export function isDone(status: StepStatus): boolean {
  return status === "succeeded" || status === "skipped";
}

export class Step {
  readonly lane: Lane;
  readonly dependencies: Step[] = [];
  readonly dependents: Step[] = [];
  /** Dependencies that are not done. */
  unmet = 0;
  /** Of the data that it holds while it runs, if that is large. */
  heldBytes = 0;

  constructor(
    readonly run: Run,
    readonly plan: PlanStep,
    readonly action: Action,
    public state: StepState,
    /** Whether it has a row. */
    public stored: boolean,
  ) {
    this.lane = "begin" in action ? "wait" : action.light ? "light" : "heavy";
  }

  isRunning(launchId: string): boolean {
    return this.state.status === "running" && this.state.launchId === launchId;
  }
}

/** These steps and all that can be reached from them. */
export function reachable(from: Step[], edges: "dependencies" | "dependents"): Step[] {
  const found = new Set(from);
  for (const step of found) for (const next of step[edges]) found.add(next);
  return [...found];
}

export function unknownStep(runId: string, name: string, names: Iterable<string>): RigError {
  const hint = didYouMean(name, names, `\`rig get ${runId}\` lists its steps.`);
  return new RigError("step_not_found", `The run has no step ${JSON.stringify(name)}.`, hint);
}

/** A plan can outlive the version of rigmesh that compiled it. */
function unknownAction(name: string): Action {
  return {
    run: () => {
      throw stepFailure(`This rigmesh has no action "${name}".`, "Upgrade it, then resume the run.", { final: true });
    },
  };
}

/** What stats need of an active run. */
export interface RunLoad {
  name: string;
  status: RunHead["status"];
  /** Those that could start, and wait for a slot. */
  stepsReady: number;
  openSteps(): string[];
}

interface RunParts {
  environment: RunEnvironment;
  /** Of the stored JSON. */
  sizes: { plan: number; inputs: number };
  /** The plan has seals in place of its secrets. */
  planSealed?: boolean;
  states?: Map<string, StepState>;
}

/** A run in memory. Its counts and ready sets follow each change of a step, so nothing ever scans the graph. */
export class Run {
  /** Ready steps whose templates or schemas are being worked out on another thread. */
  readonly preparing = new Set<Step>();
  readonly steps = new Map<string, Step>();
  readonly ready: Record<Lane, Set<Step>> = { wait: new Set(), light: new Set(), heavy: new Set() };
  readonly count: Record<StepStatus, number> = {
    pending: 0,
    running: 0,
    retrying: 0,
    waiting: 0,
    succeeded: 0,
    skipped: 0,
    failed: 0,
    canceled: 0,
  };
  /** Running steps that count against `maxParallel`. */
  #calls = 0;
  environment: RunEnvironment;
  readonly planSealed: boolean;
  readonly inputBytes: number;
  /** An estimate. */
  readonly heapBytes: number;

  constructor(
    public row: RunHead,
    actions: Actions,
    { environment, sizes, planSealed = false, states }: RunParts,
  ) {
    this.environment = environment;
    this.planSealed = planSealed;
    this.inputBytes = sizes.inputs;
    const valueBytes = [environment.env, environment.secrets, environment.masker.forms]
      .flatMap((values) => Object.values(values))
      .reduce((sum, value) => sum + value.length + 64, 0);
    this.heapBytes = 4096 + 2 * valueBytes + 4 * sizes.plan + 512 * row.plan.steps.length;
    for (const plan of row.plan.steps) {
      const state = states?.get(plan.name);
      const action = actions.get(plan.action) ?? unknownAction(plan.action);
      const step = new Step(this, plan, action, state ?? NOT_STARTED, state !== undefined);
      for (const dependency of plan.dependsOn.map((name) => this.step(name))) {
        step.dependencies.push(dependency);
        dependency.dependents.push(step);
        if (!isDone(dependency.state.status)) step.unmet++;
      }
      this.steps.set(plan.name, step);
      this.#tally(step, 1);
      this.#place(step);
    }
  }

  get id(): string {
    return this.row.id;
  }

  /** No further step may start. */
  get halted(): boolean {
    return this.count.failed > 0 && this.row.plan.failureStops === "run";
  }

  /** A step has failed, and only steps that wait, such as `agent` steps, are still running. Their results are kept. */
  get failedWithOpenWaits(): boolean {
    return this.halted && this.count.running > 0 && this.#calls === 0;
  }

  /** Something outside a write holds its steps. */
  get busy(): boolean {
    return this.#calls > 0 || this.preparing.size > 0;
  }

  get load(): RunLoad {
    const { heavy, light } = this.ready;
    return {
      name: this.row.name,
      status: this.row.status,
      stepsReady: this.halted ? 0 : heavy.size + light.size,
      openSteps: () =>
        [...this.having("running", "retrying", "waiting"), ...(this.halted ? [] : [...heavy, ...light])].map(
          ({ plan }) => plan.name,
        ),
    };
  }

  step(name: string): Step {
    const step = this.steps.get(name);
    if (!step) throw unknownStep(this.id, name, this.steps.keys());
    return step;
  }

  having(...statuses: StepStatus[]): Step[] {
    return [...this.steps.values()].filter(({ state }) => statuses.includes(state.status));
  }

  /** The step in this lane that may start now. */
  next(lane: Lane): Step | undefined {
    if (this.halted || (lane !== "wait" && this.#calls >= this.row.plan.maxParallel)) return undefined;
    for (const step of this.ready[lane]) if (!this.preparing.has(step)) return step;
    return undefined;
  }

  /** Only `ActiveRuns.set` calls this. */
  change(step: Step, state: StepState): void {
    const met = Number(isDone(state.status)) - Number(isDone(step.state.status));
    this.#tally(step, -1);
    step.state = state;
    this.#tally(step, 1);
    this.#place(step);
    for (const dependent of met === 0 ? [] : step.dependents) {
      dependent.unmet -= met;
      this.#place(dependent);
    }
  }

  #tally({ state, lane }: Step, sign: number): void {
    this.count[state.status] += sign;
    if (state.status === "running" && lane !== "wait") this.#calls += sign;
  }

  #place(step: Step): void {
    if (step.state.status === "pending" && step.unmet === 0) this.ready[step.lane].add(step);
    else this.ready[step.lane].delete(step);
  }
}
