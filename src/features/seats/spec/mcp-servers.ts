import type { Place } from "./place.js";
import type { McpServerPlan } from "./plan.js";
import type { McpServerSpec } from "./rig-schema.js";

/** Resolves the `mcp_servers` map at `place`, which has been read with the `MCP_SERVERS` schema. */
export function resolveMcpServers(
  { file, at }: Place,
  specs: Record<string, McpServerSpec> = {},
): Record<string, McpServerPlan> {
  const servers: [string, McpServerPlan][] = [];
  for (const [name, { command, args, env, url, headers }] of Object.entries(specs)) {
    if (command && !url && !headers) {
      servers.push([name, { command, args: args ?? [], env: env ?? {} }]);
    } else if (url && !command && !args && !env) {
      servers.push([name, { url, headers: headers ?? {} }]);
    } else {
      const hint = "Give `command` with `args` and `env`, or else `url` with `headers`.";
      file.error([...at, name], `The MCP server "${name}" must be either a program or an address.`, hint);
    }
  }
  return Object.fromEntries(servers);
}
