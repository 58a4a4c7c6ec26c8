import { relative } from "node:path";
import { runInfo } from "../../../api/client/runs.js";
import type { PipelinePreview, PipelineStatus, PlannedAgent } from "../../../api/gen/rigmesh/v1/pipelines.js";
import { shellWords } from "../../../base/shell.js";
import { visible } from "../../../base/visible.js";
import { duration, fields, output, paint, paintState, plural, table, warn } from "../output.js";

export type Format = { json?: boolean | undefined };

function nearby(path: string): string {
  const way = relative(process.cwd(), path);
  return way.startsWith("..") ? path : way;
}

function statusText({ run, agents, attachArgv }: PipelineStatus): string {
  if (!run) return "The pipeline has not been started.";
  const { name, id, status, duration_ms: took, hint } = runInfo(run);
  const stuck = agents.find(({ state }) => state === "waiting");
  return [
    `${paint("bold", visible(name))} ${id}: ${paintState(status)} (${duration(took)})`,
    table(
      agents,
      [
        ["AGENT", (agent) => agent.name],
        ["STATE", (agent) => agent.state, paintState],
        ["PID", (agent) => agent.pid],
        ["TIME", (agent) => duration(agent.durationMs ?? null)],
        ["LOG", (agent) => nearby(agent.log)],
      ],
      "",
    ),
    ...agents.flatMap((agent) => (agent.error ? visible(`${agent.name}: ${agent.error}`) : [])),
    ...agents.flatMap(({ warning }) => (warning ? paint("yellow", visible(`Warning: ${warning}`)) : [])),
    ...(hint ? [visible(hint)] : []),
    ...(stuck ? [`\`rig restart ${stuck.name}\` runs it again, and \`rig down\` gives up the run.`] : []),
    ...(attachArgv.length > 0
      ? [`Attach with \`rig attach\`, or: ${shellWords(attachArgv)}`, "`rig down` closes the panes."]
      : []),
  ].join("\n");
}

export function printStatus(options: Format, status: PipelineStatus): void {
  const { run, joined, warnings, attachArgv } = status;
  const attachCommand = shellWords(attachArgv) || undefined;
  const agents = status.agents.map(({ startedAt, durationMs, outputFile, ...agent }) => ({
    ...agent,
    started_at: startedAt,
    duration_ms: durationMs,
    output_file: outputFile,
  }));
  output(options, { ...(run && runInfo(run)), agents, joined, warnings, attachCommand }, () => statusText(status));
}

function agentText(agent: PlannedAgent): string {
  const variables = Object.entries(agent.env).map(([name, value]) => `${name}=${value}`);
  const details = fields({
    after: agent.dependsOn.join(", "),
    "waits for": agent.healthCheck,
    runs: agent.command,
    env: variables.join(" "),
    timeout: `${agent.timeoutSec}s`,
    input: nearby(agent.inputFile),
    output: nearby(agent.outputFile),
    log: nearby(agent.log),
    memory: agent.memoryDir && nearby(agent.memoryDir),
  });
  return `${paint("bold", agent.name)} (${agent.type})\n${details.replace(/^/gm, "  ")}`;
}

function previewText({ agents, panes, session, layout, workingDir, cleanupOnStart }: PipelinePreview): string {
  const place = { session, layout, workspace: `${workingDir}${cleanupOnStart ? " (emptied first)" : ""}` };
  const rows = table(
    panes,
    [
      ["WINDOW", (pane) => pane.window],
      ["PANE", (pane) => pane.name],
      ["WIDTH", (pane) => pane.width],
      ["HEIGHT", (pane) => pane.height],
      ["RUNS", (pane) => pane.startCommand ?? "the agent"],
    ],
    "It has no panes.",
  );
  return [fields(place), rows, ...agents.map(agentText), "Nothing was started."].join("\n\n");
}

export function printPreview(options: Format, preview: PipelinePreview, detail: "verdict" | "full"): void {
  const { file, name, agents, warnings } = preview;
  const verdict = visible(`${file} is valid: the pipeline ${name}, with ${plural(agents.length, "agent")}.`);
  if (!options.json) warn(warnings);
  output(options, { valid: true, ...preview }, () => (detail === "full" ? previewText(preview) : verdict));
}
