import { homedir } from "node:os";
import { basename, dirname, join, parse, resolve } from "node:path";
import { isWithin } from "../../base/is-within.js";
import { sha256 } from "../../base/secrets.js";
import type { DataFile } from "../../platform/files/data-file.js";
import { hasErrors, invalidFile, type Problem } from "../../platform/files/problem.js";
import { type Compilation, DEFAULTS, retriesOf } from "../runs/compilation.js";
import { checkUses, orderGraph, type Placed, type Use } from "../runs/graph.js";
import type { Plan, PlanStep, StepFiles } from "../runs/plan.js";
import { logLevelOf, type ProjectSpec } from "../runs/project.js";
import { type Known, References } from "../runs/workflow/references.js";
import { configOf } from "./agent-config.js";
import { checkLayout } from "./layout.js";
import type { AgentSpec, PipelineSpec } from "./schema.js";
import { checkTemplates } from "./templates.js";
import { type Wiring, wire } from "./wiring.js";
import { MEMORY_FOLDER, realPath } from "./workspace.js";

interface Options extends Compilation {
  /** The node's home. */
  home: string;
  dryRun: boolean;
}

export interface CompiledPipeline {
  plan: Plan;
  workspace: string;
  /** Set if the workspace is to be emptied first. */
  cleanup: { scripts: string[] } | undefined;
  warnings: Problem[];
}

interface Context extends Known {
  global: NonNullable<PipelineSpec["global"]>;
  project: ProjectSpec;
  workspace: string;
  dryRun: boolean;
  dependedOn: Set<string>;
  wiringOf(placed: Placed<AgentSpec>): Wiring;
  scripts: string[];
  uses: Use[];
}

export function digestOf(text: string): string {
  return sha256(text).slice(0, 16);
}

/** Enough to notice an edit, and too little to confirm a guess at a secret in the file. */
export function versionOf(text: string): string {
  return digestOf(text).slice(0, 4);
}

/** Throws `invalid_file` with every mistake in the file, in the project's settings and in its secrets. */
export function compilePipeline(file: DataFile<PipelineSpec>, options: Options): CompiledPipeline {
  const { folders, runEnvironment, home, projectFile, problems, dryRun } = options;
  if (!file.data) throw invalidFile(problems());
  const { name, global = {}, agents } = file.data;
  const workspace = file.resolve(global.working_dir ?? "workspaces");
  const ordered = orderGraph(file, "agents", agents);
  const context: Context = {
    file,
    steps: new Set(agents.map((agent) => agent.name)),
    inputs: { properties: {} },
    runEnvironment,
    unset: (at, what, hint) => file.error(at, `${what} is not set.`, hint),
    global,
    project: projectFile?.data ?? {},
    workspace,
    dryRun,
    dependedOn: new Set(ordered.flatMap(({ dependsOn }) => dependsOn)),
    wiringOf: wire(file, ordered),
    scripts: [],
    uses: [],
  };
  const steps = ordered.map((placed) => compileAgent(placed, context));
  checkUses(file, ordered, context.uses);
  checkFileNames(ordered, context);
  const precious = [file.path, homedir(), home].find((path) => isWithin(realPath(path), realPath(workspace)));
  if (global.cleanup_on_start && precious) {
    const hint = "Give `working_dir` a folder of its own, such as ./workspaces.";
    file.error(["global", "cleanup_on_start"], `Emptying ${workspace} would delete ${precious}.`, hint);
  }
  if (projectFile) checkLayout(projectFile, context.steps, runEnvironment.env);

  const warnings = problems();
  if (hasErrors(warnings)) throw invalidFile(warnings);
  const stem = parse(file.path).name;
  const plan: Plan = {
    format: "pipeline",
    name: name ?? (stem === "agents" ? basename(dirname(file.path)) || stem : stem),
    file: file.path,
    folders,
    steps,
    outputs: {},
    outputNeeds: { steps: [], variables: [] },
    failureStops: "descendants",
    maxParallel: context.project.max_parallel ?? DEFAULTS.maxParallel,
    settings: { version: versionOf(file.text) },
  };
  return { plan, workspace, cleanup: global.cleanup_on_start ? { scripts: context.scripts } : undefined, warnings };
}

function compileAgent(placed: Placed<AgentSpec>, context: Context): PlanStep {
  const { spec, index, dependsOn } = placed;
  const { file, global, project, workspace, runEnvironment, dryRun } = context;
  const { name, type = "", retry_policy: retry } = spec;
  const at = ["agents", index];
  const place = { file, at, workspace, env: runEnvironment.env, hasInput: dependsOn.length > 0, dryRun };
  const { config, variables = [], script } = configOf(spec, place);
  if (script) context.scripts.push(script);
  const references = new References(context, config, false);
  checkTemplates(file, at, spec, references, global.templates === true);
  for (const variable of variables) references.variables.add(variable);
  for (const [target, used] of references.steps) context.uses.push({ from: name, target, at: used });
  const level = spec.log_level ?? global.log_level ?? project.log_level;
  return {
    name,
    action: type,
    config: level === undefined ? config : { ...config, log_level: level },
    dependsOn,
    needs: references.needs,
    onFailure: "fail",
    ...retriesOf(retry),
    timeoutMs: Math.ceil((spec.timeout_sec ?? global.timeout_sec ?? project.timeout ?? DEFAULTS.timeoutSec) * 1000),
    idempotent: spec.idempotent ?? config.method === "GET",
    logLevel: logLevelOf(level),
    ...context.wiringOf(placed),
    outputOptional: !context.dependedOn.has(name),
    files: filesFor(spec, workspace),
  };
}

function filesFor({ name, output_schema: schema, memory }: AgentSpec, workspace: string): StepFiles {
  return {
    workspace,
    input: join(workspace, `${name}_input.json`),
    output: resolve(workspace, typeof schema?.name === "string" ? schema.name : `${name}_output.json`),
    log: join(workspace, `${name}.log`),
    memory: memory === "persistent" ? join(workspace, MEMORY_FOLDER, name) : undefined,
  };
}

/** An output file is deleted before its agent starts, so it may be nothing else's. */
function checkFileNames(ordered: Placed<AgentSpec>[], { file, workspace, scripts }: Context): void {
  const all = ordered.map(({ spec, index }) => ({ index, ...filesFor(spec, workspace) }));
  const taken = new Set([workspace, file.path, ...scripts, ...all.flatMap(({ input, log }) => [input, log])]);
  for (const { index, output } of all) {
    const fault = !isWithin(output, workspace) ? "is outside `working_dir`" : taken.has(output) && "has another use";
    const at = ["agents", index, "output_schema", "name"];
    if (fault) file.error(at, `The output file ${output} ${fault}.`, "Give it a plain name of its own.");
    taken.add(output);
  }
}
