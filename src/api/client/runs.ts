import { parseStored } from "../data.js";
import type { ErrorCode, ErrorJson } from "../errors.js";
import { type RunStep, RunSummary } from "../gen/rigmesh/v1/runs.js";
import { assembleInput } from "../runs.js";
import { RunRpc } from "../services.js";
import { type RigEvent, readEvents } from "./events.js";
import type { CallOptions, NodeClient } from "./node-client.js";

export type RunOptions = Pick<CallOptions, "host" | "source" | "signal">;

interface Failure {
  error: string | null;
  error_code: ErrorCode | null;
  hint: string | null;
}

export interface RunInfo extends Failure {
  id: string;
  name: string;
  status: string;
  priority: string;
  file: string;
  started_by: string;
  started_at: string;
  finished_at: string | null;
  duration_ms: number;
  step_count: number;
  /** From where `followRun` follows it. */
  cursor: number;
}

export interface StepInfo extends Failure {
  status: string;
  action: string;
  depends_on: string[];
  config: Record<string, unknown>;
  input: unknown;
  output: unknown;
  attempts: number;
  started_at: string | null;
  finished_at: string | null;
  duration_ms: number | null;
  /** What it waits on, such as a queue item. */
  handle: string | null;
}

export interface RunReport extends RunInfo {
  inputs: Record<string, unknown>;
  outputs: Record<string, unknown> | null;
  steps: Record<string, StepInfo>;
}

export interface RunCheck {
  name: string;
  file: string;
  steps: Array<Pick<StepInfo, "action" | "depends_on" | "config"> & { name: string }>;
  warnings: string[];
}

function failureOf(json: string | undefined): Failure {
  const failure: Partial<ErrorJson> = JSON.parse(json ?? "{}");
  return { error: failure.message ?? null, error_code: failure.error ?? null, hint: failure.hint ?? null };
}

export function runInfo(run: RunSummary): RunInfo {
  const { id, name, status, priority, file, cursor } = run;
  return {
    id,
    name,
    status,
    priority,
    file,
    started_by: run.startedBy,
    started_at: run.startedAt,
    finished_at: run.finishedAt ?? null,
    duration_ms: run.durationMs,
    step_count: run.stepCount,
    ...failureOf(run.failure),
    cursor,
  };
}

function stepInfo(step: RunStep, inputs: unknown, outputs: Map<string, unknown>): StepInfo {
  const { status, action, attempts, startedAt, finishedAt } = step;
  const config = parseStored<StepInfo["config"]>(step.configJson);
  const wired = (): unknown => assembleInput(parseStored(step.inputFromJson), inputs, (name) => outputs.get(name));
  const endedAt = finishedAt === undefined ? Date.now() : Date.parse(finishedAt);
  return {
    status,
    action,
    depends_on: step.dependsOn,
    config,
    input: status === "pending" ? null : Object.hasOwn(config, "input") ? config.input : wired(),
    output: outputs.get(step.name),
    ...failureOf(step.failure),
    attempts,
    started_at: startedAt ?? null,
    finished_at: finishedAt ?? null,
    duration_ms: startedAt === undefined ? null : Math.max(endedAt - Date.parse(startedAt), 0),
    handle: step.handle ?? null,
  };
}

/** A run with all its steps, with one of them, or with none. */
export async function getRun(
  client: NodeClient,
  id: string,
  { step, withoutSteps, ...options }: RunOptions & { step?: string | undefined; withoutSteps?: boolean } = {},
): Promise<RunReport> {
  const first = await client.call(RunRpc.get, { id, step, withoutSteps }, options);
  const { steps } = first;
  for (let from = first.next; from !== undefined; ) {
    const page = await client.call(RunRpc.get, { id, step, from }, options);
    steps.push(...page.steps);
    from = page.next;
  }
  const inputs = parseStored<RunReport["inputs"]>(first.inputsJson ?? "{}");
  const outputs = new Map(steps.map(({ name, outputJson }) => [name, parseStored(outputJson ?? "null")]));
  const wanted = steps.filter(({ name }) => step === undefined || name === step);
  return {
    ...runInfo(RunSummary.fromPartial(first.run ?? {})),
    inputs,
    outputs: parseStored(first.outputsJson ?? "null"),
    steps: Object.fromEntries(wanted.map((each) => [each.name, stepInfo(each, inputs, outputs)])),
  };
}

/** Resolves, without its steps, once the run has ended or waits for a person. It follows through restarts of the node. */
export async function followRun(
  client: NodeClient,
  { id, cursor }: Pick<RunInfo, "id" | "cursor">,
  { onEvent, ...options }: RunOptions & { onEvent?: (event: RigEvent) => void } = {},
): Promise<RunReport> {
  const kinds = onEvent ? ["run.", "step."] : ["run."];
  for await (const event of readEvents(client, { ...options, after: cursor, subject: id, kinds, follow: true })) {
    onEvent?.(event);
    if (!/^run\.(?!started|resumed)/.test(event.kind)) continue;
    const run = await getRun(client, id, { ...options, withoutSteps: true });
    // Someone may have resumed it already.
    if (run.status !== "running") return run;
  }
  return getRun(client, id, { host: options.host, withoutSteps: true });
}
