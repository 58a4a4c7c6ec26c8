import type { PipelinePreview, PlannedAgent } from "../../api/gen/rigmesh/v1/pipelines.js";
import { mapValues } from "../../base/collections.js";
import { isObject } from "../../base/json.js";
import { shellWords } from "../../base/shell.js";
import { asText } from "../../platform/templates/pieces.js";
import { mapStrings } from "../../platform/templates/render.js";
import type { PlanStep } from "../runs/plan.js";
import type { CompiledPipeline } from "./compile.js";
import { layoutOf } from "./layout.js";
import { PANE_PROGRAMS } from "./programs.js";
import { filesOf } from "./workspace.js";

/** Templates stay as they were written, so no secret is filled in. */
function describeAgent(step: PlanStep, mask: (text: string) => string): PlannedAgent {
  const files = filesOf(step);
  const config = mapValues(step.config, (value) =>
    mapStrings(value, (text) => text.replace(/\{%\s*(end)?raw\s*%\}/g, "")),
  );
  const launch = { config, files, launchId: "ID", debug: false, stepVariables: {} };
  const argv = PANE_PROGRAMS.get(step.action)?.command(launch).argv;
  const env = Object.entries(isObject(config.env) ? config.env : {});
  return {
    name: step.name,
    type: step.action,
    dependsOn: step.dependsOn,
    command: argv ? shellWords(argv.map(mask)) : `${config.method} ${config.url}`,
    healthCheck: config.health_url === undefined ? undefined : asText(config.health_url),
    env: Object.fromEntries(env.map(([name, value]) => [name, asText(value)])),
    timeoutSec: (step.timeoutMs ?? 0) / 1000,
    inputFile: files.input,
    outputFile: files.output,
    log: files.log,
    memoryDir: files.memory,
  };
}

/** What `up` would do. The caller masks it. */
export function preview(
  { plan, workspace, cleanup }: Omit<CompiledPipeline, "warnings">,
  mask: (text: string) => string,
): Omit<PipelinePreview, "warnings"> {
  const { session, layout, windows } = layoutOf(plan);
  return {
    name: plan.name,
    file: plan.file,
    workingDir: workspace,
    cleanupOnStart: cleanup !== undefined,
    session,
    layout,
    agents: plan.steps.map((step) => describeAgent(step, mask)),
    panes: windows.flatMap((places, window) =>
      places.map(({ name, start_command: startCommand, height, width }) => ({
        name,
        window,
        startCommand,
        height,
        width,
      })),
    ),
  };
}
