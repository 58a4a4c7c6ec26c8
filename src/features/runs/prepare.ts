import { dirname } from "node:path";
import type { Environment } from "../../api/environment.js";
import { assembleInput, stepFailure, stepsIn } from "../../api/runs.js";
import { mapValues } from "../../base/collections.js";
import { field, type JsonObject, parseJson } from "../../base/json.js";
import { mismatches } from "../../platform/files/user-schema.js";
import type { Database } from "../../platform/store/database.js";
import { asText } from "../../platform/templates/pieces.js";
import { Renderer } from "../../platform/templates/render.js";
import type { Start } from "./action.js";
import { requireValues } from "./fingerprints.js";
import { abridged, outputOf } from "./output.js";
import { LONGEST_WAIT_SEC } from "./project.js";
import { type Run, reachable, type Step } from "./run.js";
import type { RunData } from "./run-data.js";

export type Identity = Omit<Start, "config" | "input" | "pieces">;

export interface Prepared {
  start: Start;
  storedConfig: JsonObject;
  timeoutMs: number | undefined;
}

/** What every step is told about itself. */
export function stepVariables(run: string, step: string, key: string): Environment {
  return { OPENRIG_RUN_ID: run, OPENRIG_STEP: step, OPENRIG_STEP_KEY: key };
}

export function identityOf(step: Step, launchId: string): Identity {
  const runEnvironment = step.run.environment;
  const { id, plan, priority, sourceSeat: seat, sourceHost: host } = step.run.row;
  const key = `${id}.${step.plan.name}.${step.state.round + 1}`;
  return {
    run: { id, plan, priority, startedBy: { seat, host } },
    step: step.plan,
    key,
    launchId,
    debug: step.state.debug,
    // Most actions never look, and an environment is large.
    get env() {
      return { ...runEnvironment.env, PWD: dirname(plan.file), ...stepVariables(id, step.plan.name, key) };
    },
    runEnvironment,
    mask: (text) => runEnvironment.masker.text(text),
    secrets: runEnvironment.masker.secrets,
  };
}

/** A part of the plan, with the secrets that were written in it. */
function unsealed<T>(run: Run, part: T): T {
  return run.planSealed ? run.environment.unseal(part) : part;
}

/** The data that something reads of its run. */
interface Reads {
  steps: Step[];
  inputs: boolean;
}

export function wholeState(step: Step): Reads {
  return { steps: reachable(step.dependencies, "dependencies"), inputs: true };
}

/** Whether the step's input comes from `inputFrom`, rather than from its config. */
function isWired({ action, plan }: Step): boolean {
  return (action.takesInput || plan.inputSchema !== undefined) && !("input" in plan.config);
}

function readsOf(step: Step): Reads {
  const { needs, inputFrom } = step.plan;
  if (needs.steps === "ancestors") return wholeState(step);
  const wired = isWired(step);
  return {
    steps: [...new Set([...needs.steps, ...(wired ? stepsIn(inputFrom) : [])])].map((name) => step.run.step(name)),
    inputs: needs.inputs !== false || (wired && inputFrom === null),
  };
}

/** The size of the data that a step holds while it runs. */
export function bytesRead(step: Step): number {
  const { steps, inputs } = step.action.readsState ? wholeState(step) : readsOf(step);
  return steps.reduce((sum, { state }) => sum + state.size, inputs ? step.run.inputBytes : 0);
}

/** What templates know as `state`. */
export async function stateOf(db: Database, data: RunData, run: Run, reads: Reads): Promise<JsonObject> {
  const outputs = await data.outputs(db, reads.steps);
  const inputs = reads.inputs ? await data.inputs(db, run) : {};
  const entries = [...outputs].map(([{ plan, state }, output]) => [plan.name, { status: state.status, output }]);
  return { ...inputs, inputs, steps: Object.fromEntries(entries) };
}

/** All that a step needs to start, or undefined if its condition is false. A `RigError` is the step's failure. */
export async function prepare(
  db: Database,
  data: RunData,
  step: Step,
  launchId: string,
): Promise<Prepared | undefined> {
  const { run, plan } = step;
  const { env, secrets, masker } = run.environment;
  const { config: written, when } = unsealed(run, { config: plan.config, when: plan.when });
  requireValues(run.environment, run.row.fingerprints, plan.needs.variables, step.action.readsEnvironment);
  const state = await stateOf(db, data, run, readsOf(step));
  const renderer = new Renderer({ state, env, secrets }, written);
  if (when !== undefined && !renderer.holds(when)) return undefined;

  const config = mapValues(written, (value) => renderer.value(value));
  const outputNamed = (name: string): unknown => field(field(state.steps, name), "output");
  const input = isWired(step) ? assembleInput(plan.inputFrom, state.inputs, outputNamed) : config.input;
  const faults = plan.inputSchema ? mismatches(plan.inputSchema, input, "input") : [];
  if (faults.length > 0) {
    const hint = "Correct the step that gave it, or the `input_schema`.";
    throw stepFailure(`The input does not fit its schema: ${faults.join("; ")}.`, hint, { final: true });
  }
  const timeoutMs = timeoutOf(config.timeout);
  const timesItself = timeoutMs !== undefined && "run" in step.action && step.action.timesItself;
  return {
    start: Object.assign(identityOf(step, launchId), {
      config,
      input,
      pieces: (key: string) => renderer.pieces(asText(written[key])),
    }),
    storedConfig: mapValues(written, (value) => abridged(masker.json(renderer.forStorage(value)))),
    timeoutMs: step.state.debug || timesItself ? undefined : (timeoutMs ?? plan.timeoutMs),
  };
}

export function timeoutOf(value: unknown): number | undefined {
  if (value === undefined || value === null) return undefined;
  if (Number(value) > 0 && Number(value) <= LONGEST_WAIT_SEC) return Math.ceil(Number(value) * 1000);
  throw stepFailure("`timeout` is not a number of seconds.", "Give it a number above 0.", { final: true });
}

/** The plan's outputs, masked. */
export async function renderOutputs(db: Database, data: RunData, run: Run): Promise<JsonObject> {
  const { outputs, outputNeeds: needs } = run.row.plan;
  const { environment } = run;
  requireValues(environment, run.row.fingerprints, needs.variables);
  const steps = needs.steps === "ancestors" ? [...run.steps.values()] : needs.steps.map((name) => run.step(name));
  const state = await stateOf(db, data, run, { steps, inputs: needs.inputs !== false });
  const renderer = new Renderer({ state, env: environment.env, secrets: environment.secrets }, {});
  return parseJson(outputOf(renderer.value(unsealed(run, outputs)), environment).masked);
}
