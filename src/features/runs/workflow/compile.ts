import { dirname, parse } from "node:path";
import type { JsonObject } from "../../../base/json.js";
import type { DataFile } from "../../../platform/files/data-file.js";
import { hasErrors, invalidFile, type Problem } from "../../../platform/files/problem.js";
import type { DataPath } from "../../../platform/files/schema.js";
import { Template } from "../../../platform/templates/liquid.js";
import type { Actions } from "../action.js";
import { type Compilation, DEFAULTS, retriesOf } from "../compilation.js";
import { checkUses, orderGraph, type Placed, type Use } from "../graph.js";
import { defaultInput, type Plan, type PlanStep, type Settings } from "../plan.js";
import { logLevelOf, type ProjectSpec } from "../project.js";
import { compileServers } from "./mcp-servers.js";
import { type Known, References } from "./references.js";
import type { StepSpec, WorkflowSpec } from "./schema.js";
import { schemaOf } from "./shapes.js";

interface Options extends Compilation {
  actions: Actions;
  /** A variable that is not set is then only a warning, so that a file can be checked where its secrets are not. */
  dryRun: boolean;
}

export interface Compiled {
  plan: Plan;
  inputSchema: JsonObject | undefined;
  warnings: Problem[];
}

interface Context extends Known {
  actions: Actions;
  project: ProjectSpec;
  settings: Settings;
  /** References to steps other than direct dependencies, to be checked together. */
  distant: Use[];
}

/** Throws `invalid_file` with every mistake in the file and in the project's settings. */
export function compileWorkflow(file: DataFile<WorkflowSpec>, options: Options): Compiled {
  const { actions, folders, runEnvironment, projectFile, problems, dryRun } = options;
  const spec = file.data;
  if (!spec) throw invalidFile(problems());
  const project = projectFile?.data ?? {};
  const inputSchema = spec.inputs && schemaOf(file, ["inputs"], spec.inputs);
  const ordered = orderGraph(file, "steps", spec.steps);
  const context: Context = {
    file,
    steps: new Set(spec.steps.map(({ name }) => name)),
    inputs: inputSchema,
    runEnvironment,
    unset: (at, what, hint) =>
      dryRun
        ? file.warn(at, `${what} is not set, so a run would be refused.`, hint)
        : file.error(at, `${what} is not set.`, hint),
    actions,
    project,
    settings: { llmProvider: project.llm_provider },
    distant: [],
  };
  context.settings.mcpServers = compileServers(file, context, (server) =>
    spec.steps.some(({ config, when }) => config?.server === server && when === undefined),
  );
  const steps = ordered.map((placed) => compileStep(placed, context));
  checkUses(file, ordered, context.distant);
  const outputs = new References(context, {}, false);
  outputs.scan(["outputs"], spec.outputs);

  const found = problems();
  if (hasErrors(found)) throw invalidFile(found);
  const plan: Plan = {
    format: "workflow",
    name: spec.metadata?.name ?? parse(file.path).name,
    file: file.path,
    folders,
    steps,
    outputs: spec.outputs ?? {},
    outputNeeds: outputs.needs,
    failureStops: "run",
    maxParallel: project.max_parallel ?? DEFAULTS.maxParallel,
    settings: context.settings,
  };
  return { plan, inputSchema, warnings: found };
}

function compileStep({ spec, index, dependsOn }: Placed<StepSpec>, context: Context): PlanStep {
  const { file, project } = context;
  const { name, config = {}, when, on_failure: policy, retry_policy: retry } = spec;
  const at = ["steps", index];
  const references = new References(context, config, when !== undefined && when !== true);
  references.scanConfig([...at, "config"]);
  if (typeof when === "string") checkCondition(file, [...at, "when"], when, references);
  checkAction(spec, at, dependsOn, references, context);
  const direct = new Set(dependsOn);
  for (const [target, place] of references.steps)
    if (!direct.has(target)) context.distant.push({ from: name, target, at: place });

  const action = context.actions.get(spec.action ?? "");
  const called = action !== undefined && "run" in action;
  const schema = (key: "input_schema" | "output_schema"): JsonObject | undefined =>
    spec[key] === undefined ? undefined : schemaOf(file, [...at, key], spec[key]);
  return {
    name,
    action: spec.action ?? "",
    config,
    dependsOn,
    inputFrom: defaultInput(dependsOn),
    needs: references.needs,
    when,
    onFailure: policy === "skip" ? "skip" : policy === "fallback_to_human" ? "ask" : "fail",
    ...retriesOf(retry ?? (policy === "retry" ? {} : undefined)),
    // An agent may rightly take days.
    timeoutMs: called ? Math.ceil((project.timeout ?? DEFAULTS.timeoutSec) * 1000) : undefined,
    idempotent: spec.idempotent ?? (called && action.repeatable === true),
    logLevel: logLevelOf(project.log_level),
    inputSchema: schema("input_schema"),
    outputSchema: schema("output_schema"),
  };
}

function checkCondition(file: DataFile<unknown>, at: DataPath, when: string, references: References): void {
  references.scan(at, when);
  try {
    if (Template.of(when).isExpression) return;
  } catch {
    // The scan has reported it.
    return;
  }
  file.error(
    at,
    "A condition must be one whole expression.",
    'Put all of it in the braces: "{{ state.inputs.count > 3 }}".',
  );
}

function checkAction(
  spec: StepSpec,
  at: DataPath,
  dependsOn: string[],
  references: References,
  context: Context,
): void {
  const { file, actions, settings, runEnvironment } = context;
  const { name, config = {} } = spec;
  const action = actions.get(spec.action ?? "");
  if (!action?.config) {
    const usable = [...actions].flatMap(([each, { config }]) => (config ? each : []));
    file.error([...at, "action"], `The step "${name}" has no action.`, `Give it one of: ${usable.join(", ")}.`);
    return;
  }
  const { properties, required = [] } = action.config;
  const missing = required.filter((key) => config[key] === undefined);
  for (const key of missing) {
    const message = `The step "${name}" needs "${key}" in its config.`;
    file.error([...at, "config", key], message, properties[key]?.description ?? "Add it.");
  }
  if (missing.length > 0) return;
  action.check?.({
    config,
    dependsOn,
    folder: dirname(file.path),
    env: runEnvironment.env,
    settings,
    error: (inside, message, hint) => file.error([...at, "config", ...inside], message, hint),
    reads: (variables) => {
      for (const variable of variables) references.variables.add(variable);
    },
    unset: (inside, variable) => {
      if (spec.when !== undefined) return;
      context.unset(
        [...at, "config", ...inside],
        `The variable ${variable}`,
        "Set it, or put it in .env beside this file.",
      );
    },
  });
}
