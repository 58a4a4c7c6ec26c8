import { callerEnvironment } from "../../api/environment.js";
import type { ErrorCode, ErrorJson } from "../../api/errors.js";
import type { RunStep, RunSummary, StartRunRequest } from "../../api/gen/rigmesh/v1/runs.js";
import { mintRunId } from "../../api/ids.js";
import { assembleInput } from "../../api/runs.js";
import { RunRpc } from "../../api/services.js";
import { type JsonObject, parseJson, stringifyJson } from "../../base/json.js";
import type { CallOptions, Client } from "./client.js";
import { type RigEvent, readEvents } from "./events.js";
import { collectPages, type Listing } from "./pages.js";

export type RunOptions = Pick<CallOptions, "host" | "source" | "signal">;

export interface RunRequest {
  /** A path on the host that runs it. */
  file: string;
  /** The file's text, in place of what is at that path. */
  text?: string | undefined;
  input?: unknown;
  priority?: string | undefined;
  /** The same id again gives the run that has it. */
  id?: string | undefined;
  /** The caller's folder. The default is the process's. */
  directory?: string | undefined;
}

export interface ResumeRequest {
  /** Reruns this step and its descendants. */
  from?: string | undefined;
  debug?: boolean | undefined;
  /** A person's answer for this step: `output`, or `skip`. */
  step?: string | undefined;
  output?: unknown;
  skip?: boolean | undefined;
  /** The run's input again, if it held a secret and the node has restarted. */
  input?: unknown;
}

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
  const failure: Partial<ErrorJson> = parseJson(json ?? "{}");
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

/** The caller's folder and environment mean nothing on another host, and never cross a link. */
function startRequest(client: Client, request: RunRequest, { host }: RunOptions): Partial<StartRunRequest> {
  const { id = mintRunId(), file, text, input, priority, directory = process.cwd() } = request;
  const local = host ? {} : { directory, env: callerEnvironment(client.env) };
  return { id, file, source: text, inputJson: stringifyJson(input), priority, ...local };
}

/** Resolves once the run is stored. */
export async function startRun(
  client: Client,
  request: RunRequest,
  options: RunOptions = {},
): Promise<RunInfo & { warnings: string[] }> {
  const run = await client.call(RunRpc.start, startRequest(client, request, options), options);
  return { ...runInfo(run), warnings: run.warnings };
}

/** Every check that a start makes. The input is checked only if it is given. */
export async function checkRun(client: Client, request: RunRequest, options: RunOptions = {}): Promise<RunCheck> {
  const { steps, ...preview } = await client.call(RunRpc.check, startRequest(client, request, options), options);
  return {
    ...preview,
    steps: steps.map(({ name, action, dependsOn, configJson }) => ({
      name,
      action,
      depends_on: dependsOn,
      config: parseJson(configJson),
    })),
  };
}

/** Newest first. */
export function listRuns(
  client: Client,
  { limit, status }: { limit: number; status?: string | undefined },
  options: RunOptions = {},
): Promise<Listing<RunInfo>> {
  return collectPages(limit, async (page) => {
    const { entries, next } = await client.call(RunRpc.list, { ...page, status }, options);
    return { entries: entries.map(runInfo), next };
  });
}

function stepInfo(step: RunStep, inputs: unknown, outputs: Map<string, unknown>): StepInfo {
  const { status, action, attempts, startedAt, finishedAt } = step;
  const config = parseJson<JsonObject>(step.configJson);
  const wired = (): unknown => assembleInput(parseJson(step.inputFromJson), inputs, (name) => outputs.get(name));
  const endedAt = finishedAt === undefined ? Date.now() : Date.parse(finishedAt);
  return {
    status,
    action,
    depends_on: step.dependsOn,
    config,
    input: status === "pending" ? null : "input" in config ? config.input : wired(),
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
  client: Client,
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
  const inputs = parseJson<JsonObject>(first.inputsJson ?? "{}");
  const outputs = new Map(steps.map(({ name, outputJson }) => [name, parseJson(outputJson ?? "null")]));
  const wanted = steps.filter(({ name }) => step === undefined || name === step);
  return {
    ...runInfo(RunRpc.start.responseType.fromPartial(first.run ?? {})),
    inputs,
    outputs: parseJson(first.outputsJson ?? "null"),
    steps: Object.fromEntries(wanted.map((each) => [each.name, stepInfo(each, inputs, outputs)])),
  };
}

export async function resumeRun(
  client: Client,
  id: string,
  request: ResumeRequest = {},
  options: RunOptions = {},
): Promise<RunInfo> {
  const { output, input, ...rest } = request;
  const env = options.host ? {} : callerEnvironment(client.env);
  const json = { outputJson: stringifyJson(output), inputJson: stringifyJson(input) };
  return runInfo(await client.call(RunRpc.resume, { id, env, ...rest, ...json }, options));
}

/** Resolves once the run's processes have ended. */
export async function cancelRun(client: Client, id: string, options: RunOptions = {}): Promise<RunInfo> {
  return runInfo(await client.call(RunRpc.cancel, { id }, options));
}

/** Resolves, without its steps, once the run has ended or waits for a person. It follows through restarts of the node. */
export async function followRun(
  client: Client,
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
