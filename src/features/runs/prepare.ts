import { dirname } from "node:path";
import { assembleInput, stepFailure, stepsIn } from "../../api/runs.js";
import { field, type JsonObject } from "../../base/json.js";
import { mismatches } from "../../platform/files/user-schema.js";
import type { Database } from "../../platform/store/database.js";
import { asText } from "../../platform/templates/pieces.js";
import { mapFields, Renderer } from "../../platform/templates/render.js";
import { readRecords } from "../state/records.js";
import type { Start } from "./action.js";
import { abridged, storable } from "./output.js";
import type { Needs } from "./plan.js";
import { LONGEST_WAIT_SEC } from "./project.js";
import { type Run, reachable, type Step } from "./run.js";
import type { RunEnvironment } from "./run-environment.js";

export type Identity = Omit<Start, "config" | "input" | "pieces">;

export interface Prepared {
  start: Start;
  storedConfig: JsonObject;
  timeoutMs: number | undefined;
}

export function identityOf(step: Step, launchId: string, runEnvironment: RunEnvironment): Identity {
  const { env, masker } = runEnvironment;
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
      return {
        ...env,
        PWD: dirname(plan.file),
        OPENRIG_RUN_ID: id,
        OPENRIG_STEP: step.plan.name,
        OPENRIG_STEP_KEY: key,
      };
    },
    runEnvironment,
    mask: (text) => masker.text(text),
    secrets: masker.secrets,
  };
}

/** `value` with the secrets that the run was started with. */
function unsealed<T>(run: Run, runEnvironment: RunEnvironment, value: T): T {
  return run.row.sealed ? runEnvironment.unseal(value) : value;
}

/** What templates know as `state`. It reads the database only for outputs that are not in memory. */
export async function stateOf(
  db: Database,
  run: Run,
  steps: Step[],
  runEnvironment: RunEnvironment,
): Promise<JsonObject> {
  const outputs = new Map(steps.map((step) => [step, step.cached?.value ?? null]));
  const stored = steps.filter(({ cached, state }) => !cached && state.version !== null);
  if (stored.length > 0) {
    const refs = stored.map(({ plan, state }) => ({ taskId: run.id, key: plan.name, version: state.version ?? 0 }));
    const records = await readRecords(db, refs);
    for (const [index, step] of stored.entries()) {
      const json = records[index]?.payloadJson;
      if (json === undefined) {
        const hint = `Make it again with \`rig resume ${run.id} --from ${step.plan.name}\`.`;
        throw stepFailure(`The output of ${step.plan.name} has been archived.`, hint, { final: true });
      }
      outputs.set(step, JSON.parse(json));
    }
  }
  const inputs = unsealed(run, runEnvironment, run.row.inputs);
  const entries = [...outputs].map(([{ plan, state }, output]) => [plan.name, { status: state.status, output }]);
  return { ...inputs, inputs, steps: Object.fromEntries(entries) };
}

async function rendererFor(
  db: Database,
  run: Run,
  steps: Step[],
  { variables }: Needs,
  config: JsonObject,
  runEnvironment: RunEnvironment,
): Promise<{ renderer: Renderer; state: JsonObject }> {
  runEnvironment.require(variables, run.row.fingerprints);
  const state = await stateOf(db, run, steps, runEnvironment);
  return { renderer: new Renderer({ state, env: runEnvironment.env, secrets: runEnvironment.secrets }, config), state };
}

/** All that a step needs to start, or undefined if its condition is false. A `RigError` is the step's failure. */
export async function prepare(
  db: Database,
  step: Step,
  launchId: string,
  runEnvironment: RunEnvironment,
): Promise<Prepared | undefined> {
  const { run, plan } = step;
  const { config: written, when } = unsealed(run, runEnvironment, { config: plan.config, when: plan.when });
  const takesInput = step.action.takesInput || plan.inputSchema !== undefined;
  const wired = takesInput && !("input" in written);
  const read =
    plan.needs.steps === "ancestors"
      ? reachable(step.dependencies, "dependencies")
      : [...plan.needs.steps, ...(wired ? stepsIn(plan.inputFrom) : [])].map((name) => run.step(name));
  const { renderer, state } = await rendererFor(db, run, read, plan.needs, written, runEnvironment);
  if (when !== undefined && !renderer.holds(when)) return undefined;

  const config = mapFields(written, (value) => renderer.value(value));
  const outputOf = (name: string): unknown => field(field(state.steps, name), "output");
  const input = wired ? assembleInput(plan.inputFrom, state.inputs, outputOf) : config.input;
  const faults = plan.inputSchema ? mismatches(plan.inputSchema, input, "input") : [];
  if (faults.length > 0) {
    const hint = "Correct the step that gave it, or the `input_schema`.";
    throw stepFailure(`The input does not fit its schema: ${faults.join("; ")}.`, hint, { final: true });
  }
  const timeoutMs = timeoutOf(config.timeout);
  const timesItself = timeoutMs !== undefined && "run" in step.action && step.action.timesItself;
  return {
    start: Object.assign(identityOf(step, launchId, runEnvironment), {
      config,
      input,
      pieces: (key: string) => renderer.pieces(asText(written[key])),
    }),
    storedConfig: mapFields(written, (value) => abridged(runEnvironment.masker.json(renderer.forStorage(value)))),
    timeoutMs: step.state.debug || timesItself ? undefined : (timeoutMs ?? plan.timeoutMs),
  };
}

export function timeoutOf(value: unknown): number | undefined {
  if (value === undefined || value === null) return undefined;
  if (Number(value) > 0 && Number(value) <= LONGEST_WAIT_SEC) return Math.ceil(Number(value) * 1000);
  throw stepFailure("`timeout` is not a number of seconds.", "Give it a number above 0.", { final: true });
}

/** The plan's outputs, masked. */
export async function renderOutputs(db: Database, run: Run, runEnvironment: RunEnvironment): Promise<JsonObject> {
  const { outputs, outputNeeds: needs } = run.row.plan;
  const read = needs.steps === "ancestors" ? [...run.steps.values()] : needs.steps.map((name) => run.step(name));
  const { renderer } = await rendererFor(db, run, read, needs, {}, runEnvironment);
  return JSON.parse(storable(renderer.value(unsealed(run, runEnvironment, outputs)), runEnvironment));
}
