import { callerEnvironment } from "../../api/environment.js";
import { MCP_CALL } from "../../api/limits.js";
import { McpRpc } from "../../api/services.js";
import { parseJson, stringifyJson } from "../../base/json.js";
import type { CallOptions, Client } from "./client.js";

export interface ToolCallOptions extends Pick<CallOptions, "host" | "source" | "signal"> {
  /** The call is recorded in this task's state. */
  task?: string | undefined;
  /** The workflow or rig file that names the server. */
  file?: string | undefined;
  /** The caller's folder. The default is the process's. */
  directory?: string | undefined;
  /** For one attempt. */
  timeoutSec?: number | undefined;
  /** The tool may run twice, whatever its server says. */
  idempotent?: boolean | undefined;
}

/** MCP's `CallToolResult`. */
export interface ToolResult {
  content: Array<{ type: string; text?: string; [field: string]: unknown }>;
  structuredContent?: Record<string, unknown>;
}

/** For the waits between attempts, and for ending a server that hangs. */
const SPARE_MS = 60_000;

/** Rejects with `mcp_tool_error` if the tool says that it failed. */
export async function callTool(
  client: Client,
  server: string,
  tool: string,
  args: unknown = {},
  { task, file, directory = process.cwd(), timeoutSec, idempotent, ...options }: ToolCallOptions = {},
): Promise<ToolResult> {
  const local = options.host ? {} : { directory, env: callerEnvironment(client.env) };
  const request = { server, tool, argumentsJson: stringifyJson(args), task, file, timeoutSec, idempotent, ...local };
  const timeoutMs = MCP_CALL.attempts * (timeoutSec ? timeoutSec * 1000 : MCP_CALL.timeoutMs) + SPARE_MS;
  return parseJson((await client.call(McpRpc.callTool, request, { ...options, timeoutMs })).resultJson);
}
