import type { Environment } from "../../api/environment.js";
import { RigError } from "../../api/errors.js";
import type { Address } from "../../api/names.js";
import type { Priority } from "../../api/vocabulary.js";
import type { Clock } from "../../base/clock.js";
import type { JsonObject } from "../../base/json.js";
import type { DataPath, Schema } from "../../platform/files/schema.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Piece } from "../../platform/templates/pieces.js";
import type { LogLevel, Plan, PlanStep, Settings } from "./plan.js";
import type { RunEnvironment } from "./run-environment.js";

/** By the name that `PlanStep.action` gives. */
export type Actions = Map<string, Action>;
export type Action = CallAction | WaitAction;

interface Described {
  /** The keys of `config` that it reads. An action without this cannot be named in a workflow file. */
  config?: { properties: Record<string, Schema>; required?: string[] };
  /** Reports what is wrong with a step of a workflow file, before anything runs. */
  check?(step: StepCheck): void;
  /** It reads `Start.input`. */
  takesInput?: boolean;
  /** It reads `Attempt.state`, and so the outputs of all its ancestors. */
  readsState?: boolean;
  /** It runs a program, which may read any variable. */
  readsEnvironment?: boolean;
}

/** An action that is done when a function returns. */
export interface CallAction extends Described {
  /** Repeating it does no harm, so a step is `idempotent` unless it says otherwise. */
  repeatable?: boolean;
  /** It takes none of the node's slots, only one of its run's. */
  light?: boolean;
  /** It applies `config.timeout` to each of its own tries, so the engine does not apply it to their sum. */
  timesItself?: boolean;
  /** Resolves to the output. Once `signal` aborts it must end all that it started, and then settle. */
  run(call: Start & Attempt): unknown;
  /**
   * Deals with an attempt that the node's last life began. It resolves to the output of work that outlived the node,
   * or throws `interrupted()` once nothing of the attempt is left. Without it, the attempt counts as interrupted.
   */
  recover?(attempt: Attempt): Promise<unknown>;
  /** Removes what was kept for `recover`, once the attempt's outcome is committed. */
  release?(attempt: Attempt): Promise<void>;
  /** Its work is left running when the node stops, for `recover` to find. */
  outlivesNode?: boolean;
}

/** An action that is a record in the database, with no process and no slot. `Engine.waitingOn` finishes it. */
export interface WaitAction extends Described {
  /**
   * Runs in the commit that starts the step, and resolves to the handle by which the step is found. To fail the step,
   * it throws a `RigError` before it has staged anything.
   */
  begin(tx: Transaction, start: Start): Promise<string>;
  /** Runs in the commit that cancels the step, rolls it back or times it out. */
  abandon(tx: Transaction, handle: string, reason: string): Promise<void>;
}

interface StepIdentity {
  run: { id: string; plan: Plan; priority: Priority; startedBy: Address };
  step: PlanStep;
  /** The same for every attempt, until the step is rolled back. */
  key: string;
  /** A UUID of this attempt. */
  launchId: string;
  /** It was restarted for a debugger, and has no timeout. */
  debug: boolean;
  env: Environment;
  runEnvironment: RunEnvironment;
  /** Hides the run's secrets. The engine does so for outputs, errors and `log`; an action does for all else it stores. */
  mask(text: string): string;
  /** What `mask` hides, for a process that has to mask by itself. */
  secrets: string[];
}

export interface Start extends StepIdentity {
  /** Rendered. */
  config: JsonObject;
  /** `config.input`, or else what `step.inputFrom` names. Set if the action `takesInput`. */
  input: unknown;
  /** The text under a key of `config`, split into what the file's author wrote and the data that was filled in. */
  pieces(key: string): Piece[];
}

export interface Attempt extends StepIdentity {
  /** Aborts on a timeout, a cancel, a rollback, and when the node stops. */
  signal: AbortSignal;
  clock: Clock;
  log(level: LogLevel, text: string): void;
  /** Stores an event about the run, with the step's name added. It never rejects. */
  emit(kind: string, data: JsonObject): Promise<void>;
  /** Adds secrets to those that the run hides, from this attempt's outcome on. */
  hide(secrets: string[]): void;
  /** Waits for room on the heap for an output of this size. Call it before turning large bytes into text. */
  reserve(bytes: number): Promise<void>;
  /** The run's inputs and the outputs of all the step's ancestors. */
  state(): Promise<JsonObject>;
}

export interface StepCheck {
  /** As written, with its templates. */
  config: JsonObject;
  dependsOn: string[];
  folder: string;
  env: Environment;
  settings: Settings;
  /** `at` starts inside `config`. */
  error(at: DataPath, message: string, hint: string): void;
  /** Says that the step reads these variables, other than through its templates. */
  reads(variables: string[]): void;
  /** Says that the step cannot run, because the caller has not set this variable. */
  unset(at: DataPath, variable: string): void;
}

export function interrupted(): RigError {
  return new RigError(
    "step_interrupted",
    "The node stopped while this step ran, so it may or may not have had its effect.",
    "Find out, then run it again or answer for it. With `idempotent: true` it is repeated without asking.",
  );
}
