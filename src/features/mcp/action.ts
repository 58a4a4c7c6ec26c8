import { attempt, RigError } from "../../api/errors.js";
import { MCP_CALL } from "../../api/limits.js";
import { stepFailure } from "../../api/runs.js";
import { isObject } from "../../base/json.js";
import { filled } from "../../platform/files/schema.js";
import { NETWORK_VARIABLES } from "../../platform/http/network.js";
import { isTemplate, Template } from "../../platform/templates/liquid.js";
import { asText } from "../../platform/templates/pieces.js";
import type { Action, CallAction, StepCheck } from "../runs/action.js";
import { variablesFor } from "../runs/actions/process.js";
import { timeoutOf } from "../runs/prepare.js";
import { LONGEST_WAIT_SEC } from "../runs/project.js";
import type { SeatRegistry } from "../seats/seat-registry.js";
import type { McpClient } from "./client.js";
import { findServer, rigFiles, serversAmong, serversOfPlan } from "./declarations.js";
import { type Declared, serverFor } from "./server.js";

const ARGUMENTS_HINT = "Give a mapping by name, or one template whose value is an object.";

/** A program may read any credential in its environment. An address needs only what its entry names, and the way there. */
function variablesOf({ plan }: Declared, env: Record<string, string>): string[] {
  const source = JSON.stringify(plan);
  const variables = variablesFor(source, env);
  return "command" in plan ? variables : [...variables.filter((name) => source.includes(name)), ...NETWORK_VARIABLES];
}

function checkArguments({ config: { arguments: written }, error }: StepCheck): void {
  if (typeof written !== "string") return;
  try {
    if (isTemplate(written) && Template.of(written).isExpression) return;
  } catch {
    // The scan of its templates has reported it.
    return;
  }
  error(["arguments"], "These arguments are text.", ARGUMENTS_HINT);
}

export const MCP_CALL_CONFIG: Action["config"] = {
  properties: {
    server: filled("The name of a server under `mcp_servers`."),
    tool: filled("The name of one of the server's tools."),
    arguments: { type: ["object", "string"], description: ARGUMENTS_HINT },
  },
  required: ["server", "tool"],
};

/** Calls a tool of a server from the workflow's own `mcp_servers`, or else from those of a rig that is up. */
export function mcpCall(client: McpClient, registry: SeatRegistry): CallAction {
  const find = (name: string, own: Declared[]): Declared =>
    findServer(name, [() => own, () => serversAmong(rigFiles(registry), name)]);
  return {
    config: MCP_CALL_CONFIG,
    timesItself: true,
    check: (step) => {
      checkArguments(step);
      const name = asText(step.config.server);
      const own = serversOfPlan(step.settings, step.folder);
      const servers = attempt(() => (isTemplate(name) ? own : [find(name, own)]));
      if (servers instanceof RigError) step.error(["server"], servers.message, servers.hint);
      else step.reads(servers.flatMap((server) => variablesOf(server, step.env)));
    },
    run: ({ run, step, config, key, signal, log, debug, runEnvironment, hide }) => {
      const given = config.arguments ?? {};
      if (!isObject(given)) throw stepFailure("The arguments are not an object.", ARGUMENTS_HINT, { final: true });
      const settings = runEnvironment.unseal(run.plan.settings);
      const declared = find(asText(config.server), serversOfPlan(settings, run.plan.file));
      const server = serverFor(declared, runEnvironment, run.plan.folders);
      // The run does not know the secrets that are written into a rig's file.
      hide(server.secrets);
      return client.call({
        server,
        tool: asText(config.tool),
        arguments: given,
        task: run.id,
        step: step.name,
        caller: run.startedBy,
        key,
        timeoutMs: debug ? LONGEST_WAIT_SEC * 1000 : (timeoutOf(config.timeout) ?? MCP_CALL.timeoutMs),
        // A step with a policy of its own is repeated by the engine, as often as that says.
        attempts: step.maxAttempts > 1 ? 1 : MCP_CALL.attempts,
        idempotent: step.idempotent,
        signal,
        log,
      });
    },
  };
}
