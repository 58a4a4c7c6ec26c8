import type { RigEvent } from "../../../api/client/events.js";
import { followRun, type RunCheck, type RunInfo, type RunReport, type StepInfo } from "../../../api/client/runs.js";
import { isMergeId, MERGE_ID_LENGTH } from "../../../api/ids.js";
import { stringifyJson } from "../../../base/json.js";
import { visible } from "../../../base/visible.js";
import { duration, fields, note, paint, paintState, plural, print, table, warn, withProgress } from "../output.js";
import { rig } from "../verb.js";

/** As `output`, but null and absent fields in users' data are printed as they are, and large data is not walked. */
export function printRun(options: { json?: boolean | undefined }, value: unknown, text: () => string): void {
  print(options.json ? stringifyJson(value) : text());
}

function block(title: string, value: unknown): string {
  return `${paint("bold", title)}\n${visible(stringifyJson(value, 2))}`;
}

function nextStep({ id, status }: RunInfo, host: string | undefined): string[] {
  const run = host ? `${id} --host ${host}` : id;
  if (status === "running") return [`\`rig get ${run}\` shows how far it is.`];
  if (status === "waiting") return ["`rig inbox` shows how to answer."];
  // A merge that has ended is submitted again instead.
  return status === "succeeded" || isMergeId(id.slice(0, MERGE_ID_LENGTH))
    ? []
    : [`\`rig resume ${run}\` goes on from there.`];
}

export function outcomeText(run: RunInfo & Partial<RunReport>, host: string | undefined): string {
  const took = run.finished_at ? ` in ${duration(run.duration_ms)}` : "";
  return [
    `${paint("bold", visible(run.name))} ${run.id}: ${paintState(run.status)}${took}`,
    ...(run.error ? [visible(run.error), visible(run.hint ?? "")] : []),
    ...nextStep(run, host),
    ...(Object.keys(run.outputs ?? {}).length > 0 ? [visible(stringifyJson(run.outputs, 2))] : []),
  ].join("\n");
}

export function runText(run: RunReport): string {
  const { id, name, status, file, started_at: started, error, hint } = run;
  return [
    fields({ run: id, name, status, file, started, took: duration(run.duration_ms), error, hint }),
    table(
      Object.entries(run.steps),
      [
        ["STEP", ([step]) => step],
        ["ACTION", ([, step]) => step.action],
        ["STATUS", ([, step]) => step.status, paintState],
        ["ATTEMPTS", ([, step]) => step.attempts],
        ["TOOK", ([, step]) => duration(step.duration_ms)],
        [
          "RESULT",
          ([, step]) => step.error ?? (step.output === null ? undefined : stringifyJson(step.output).slice(0, 200)),
        ],
      ],
      "",
    ),
    block("Inputs", run.inputs),
    ...(run.outputs ? [block("Outputs", run.outputs)] : []),
  ].join("\n\n");
}

export function stepText(name: string, step: StepInfo): string {
  const { action, status, attempts, started_at: started, error, hint } = step;
  const after = step.depends_on.join(", ");
  return [
    fields({ step: name, action, after, status, attempts, started, took: duration(step.duration_ms), error, hint }),
    block("Config", step.config),
    block("Input", step.input),
    block("Output", step.output),
  ].join("\n\n");
}

function checkText({ name, file, steps }: RunCheck): string {
  const rows = table(
    steps,
    [
      ["STEP", (step) => step.name],
      ["ACTION", (step) => step.action],
      ["AFTER", (step) => step.depends_on.join(", ") || undefined],
      ["CONFIG", (step) => stringifyJson(step.config)],
    ],
    "",
  );
  return `${rows}\n${visible(`${file} is valid: the workflow ${name}, with ${plural(steps.length, "step")}.`)} Nothing was run.`;
}

export function printCheck(options: { json?: boolean | undefined }, check: RunCheck): void {
  if (!options.json) warn(check.warnings);
  printRun(options, { valid: true, ...check }, () => checkText(check));
}

function progressLine({ kind, data }: RigEvent): string {
  const what = kind.slice("step.".length);
  if (what === "debug") return `${data.step}: state ${data.moment}\n${visible(stringifyJson(data.state, 2))}`;
  const details = [
    what === "started" && Number(data.attempt) > 1 && `attempt ${data.attempt}`,
    typeof data.duration_ms === "number" && duration(data.duration_ms),
    typeof data.retry_in_ms === "number" && `again in ${duration(data.retry_in_ms)}`,
    data.error,
  ].filter(Boolean);
  const style = what === "succeeded" ? "green" : what === "failed" ? "red" : what === "started" ? "dim" : "yellow";
  return `${paint(style, what.padEnd(9), process.stderr)} ${data.step}${details.length > 0 ? `  ${visible(details.join(", "))}` : ""}`;
}

type Following = { json?: boolean | undefined; host?: string | undefined };

/** Follows a run, with its progress on stderr, until it ends or waits for a person. */
export function followWithProgress(started: RunInfo, { host, json }: Following): Promise<RunReport> {
  const say = (text: string): void => note(process.stderr.isTTY ? `\r\x1b[K${text}` : text);
  if (!json) say(`Run ${started.id}`);
  process.once("SIGINT", () => {
    say(`The run goes on. \`rig cancel ${started.id}${host ? ` --host ${host}` : ""}\` ends it.`);
    process.exit(130);
  });
  const running = new Set<unknown>();
  const onEvent = (event: RigEvent): void => {
    if (!event.kind.startsWith("step.")) return;
    if (event.kind === "step.started") running.add(event.data.step);
    else if (event.kind !== "step.debug") running.delete(event.data.step);
    if (!json || process.stderr.isTTY || event.kind === "step.debug") say(progressLine(event));
  };
  const label = (): string => [...running].join(", ").slice(0, 60) || "Waiting";
  return withProgress(label, followRun(rig, started, { host, onEvent }));
}

/** Follows a run, prints how it ended, and sets the exit code. */
export async function watchRun(started: RunInfo, options: Following & { detach?: boolean | undefined }): Promise<void> {
  const { host } = options;
  if (options.detach) return printRun(options, { ...started, outputs: null }, () => outcomeText(started, host));
  const { steps, inputs, ...run } = await followWithProgress(started, options);
  printRun(options, run, () => outcomeText(run, host));
  if (run.status !== "succeeded") process.exitCode = 1;
}
