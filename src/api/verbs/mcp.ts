import { stringifyJson } from "../../base/json.js";
import { visible } from "../../base/visible.js";
import { unlessRemote } from "../client/node-client.js";
import { parseStored } from "../data.js";
import { callerEnvironment } from "../environment.js";
import { RigError } from "../errors.js";
import { directory, flag, json, no, onHost, required, seconds, source, text } from "../fields.js";
import { LIMITS, MCP_CALL } from "../limits.js";
import { McpRpc } from "../services.js";
import { group, verb } from "../verb.js";
import { NEEDS_FILES } from "./common.js";

/** MCP's `CallToolResult`. */
export interface ToolResult {
  content: Array<{ type: string; text?: string; [field: string]: unknown }>;
  structuredContent?: Record<string, unknown>;
}

const LONGEST_TIMEOUT_SEC = 86_400;
/** For the waits between attempts, and for ending a server that hangs. */
const SPARE_MS = 60_000;

/** Rejects with `mcp_tool_error` if the tool says that it failed. */
const call = verb({
  rpc: McpRpc.callTool,
  access: "manage",
  effect: "runs",
  summary: "Call a tool of an MCP server; a workflow or rig file names it under `mcp_servers`",
  input: {
    server: required(text("its name under `mcp_servers`")),
    tool: required(text("one of its tools")),
    args: json("arguments", "the tool's arguments as a JSON object", { limitBytes: LIMITS.outputBytes }),
    task: text("record the call in this task's state", { cli: "--task <id>" }),
    file: text("the file that names the server (default: a rig that is up, or a file in this folder)", {
      cli: "--file <path>",
    }),
    timeoutSec: seconds("for one attempt (default: 30)", { cli: "--timeout <seconds>" }),
    idempotent: flag("repeat the call even if it may have run"),
    directory,
    host: onHost("call it on this linked host, from a file there"),
    source,
  },
  args: ["server", "tool"],
  run: async ({ args = "{}", directory, ...input }, { call, client, options }) => {
    const attemptSec = input.timeoutSec ?? MCP_CALL.timeoutMs / 1000;
    if (attemptSec === 0 || attemptSec > LONGEST_TIMEOUT_SEC) {
      throw new RigError(
        "invalid_argument",
        `The timeout cannot be ${attemptSec} s.`,
        "Give one above 0 and within a day.",
      );
    }
    const request = {
      argumentsJson: args,
      ...input,
      ...unlessRemote(options.host, callerEnvironment(client.env), directory),
    };
    const { resultJson } = await call(request, { timeoutMs: MCP_CALL.attempts * attemptSec * 1000 + SPARE_MS });
    return parseStored<ToolResult>(resultJson);
  },
  tool: no("An agent is given its rig's servers directly."),
  command: {
    examples: [
      `rig mcp call tracker search --args '{"query": "open bugs"}' --task T-42`,
      "rig mcp call files list_allowed_directories --file triage.yaml",
    ],
    progress: "Calling",
    text: ({ content, structuredContent }) => {
      const parts = content.map(({ type, text }) => text ?? `[${type}: see it with --json]`);
      return visible(parts.join("\n") || stringifyJson(structuredContent ?? {}, 2));
    },
  },
  page: NEEDS_FILES,
});

export const mcp = group("Call MCP tools, or offer rigmesh's verbs as tools", { call });
