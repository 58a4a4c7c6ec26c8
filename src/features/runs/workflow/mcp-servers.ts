import type { DataFile } from "../../../platform/files/data-file.js";
import { type DataOf, mapOf, type Schema } from "../../../platform/files/schema.js";
import { resolveMcpServers } from "../../seats/spec/mcp-servers.js";
import type { McpServerPlan } from "../../seats/spec/plan.js";
import { MCP_SERVER, MCP_SERVERS } from "../../seats/spec/rig-schema.js";
import { type Known, References } from "./references.js";

const URL_OR_TEMPLATE: Schema = {
  type: "string",
  description: "An address that starts with http:// or https://.",
  pattern: "^(https?://|\\{[{%])",
};

/** `mcp_servers` as in a rig file, where a template may also give the whole address. */
export const SERVERS_SCHEMA = {
  ...MCP_SERVERS,
  ...mapOf("MCP servers, by name.", { ...MCP_SERVER, properties: { ...MCP_SERVER.properties, url: URL_OR_TEMPLATE } }),
};

interface DeclaresServers {
  mcp_servers?: DataOf<typeof SERVERS_SCHEMA>;
}

export function plansIn(file: DataFile<DeclaresServers>): Record<string, McpServerPlan> {
  return resolveMcpServers({ file, at: ["mcp_servers"] }, file.data?.mcp_servers);
}

/** Checks a workflow's servers, and gives them for its plan. One that no step is sure to call may lack its variables. */
export function compileServers(
  file: DataFile<DeclaresServers>,
  known: Known,
  certain: (name: string) => boolean,
): Record<string, McpServerPlan> {
  const plans = plansIn(file);
  for (const [name, plan] of Object.entries(plans)) {
    const at = ["mcp_servers", name];
    if (/\{[{%][^}]*(?<![\w.-])(state|config)\b/.test(JSON.stringify(plan))) {
      const hint = "Its templates see `env` and `secrets`. Pass a run's data in the step's `arguments`.";
      file.error(at, `The MCP server "${name}" is shared by steps and runs, so it cannot use their data.`, hint);
    } else new References(known, {}, !certain(name)).scan(at, plan);
  }
  return plans;
}
