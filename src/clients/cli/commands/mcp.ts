import { createRequire } from "node:module";
import { type Command, InvalidArgumentError } from "@commander-js/extra-typings";
import { stringifyJson } from "../../../base/json.js";
import { programPath } from "../../../base/programs.js";
import { visible } from "../../../base/visible.js";
import { callTool, type ToolResult } from "../../core/mcp.js";
import { addExamples } from "../help.js";
import { jsonFlag, notFromStdin } from "../input.js";
import { print, withProgress } from "../output.js";
import { hostOption, rig, sourceOption, verb } from "../verb.js";

const LONGEST_TIMEOUT_SEC = 86_400;

function seconds(text: string): number {
  if (Number(text) > 0 && Number(text) <= LONGEST_TIMEOUT_SEC) return Number(text);
  throw new InvalidArgumentError("It must be a number of seconds, above 0 and within a day.");
}

function resultText({ content, structuredContent }: ToolResult): string {
  const parts = content.map(({ type, text }) => text ?? `[${type}: see it with --json]`);
  return visible(parts.join("\n") || stringifyJson(structuredContent ?? {}, 2));
}

export function register(program: Command): void {
  const mcp = program.command("mcp").description("Call MCP tools, or offer rigmesh's verbs as tools");

  verb(mcp, "call", "Call a tool of an MCP server; a workflow or rig file names it under `mcp_servers`", [
    `rig mcp call tracker search --args '{"query": "open bugs"}' --task T-42`,
    "rig mcp call files list_allowed_directories --file triage.yaml",
  ])
    .argument("<server>", "its name under `mcp_servers`")
    .argument("<tool>", "one of its tools")
    .option("--args <json>", "the tool's arguments as a JSON object; - reads it from stdin")
    .option("--task <id>", "record the call in this task's state")
    .option("--file <path>", "the file that names the server (default: a rig that is up, or a file in this folder)")
    .option("--timeout <seconds>", "for one attempt (default: 30)", seconds)
    .option("--idempotent", "repeat the call even if it may have run")
    .addOption(hostOption("call it on this linked host, from a file there"))
    .addOption(sourceOption())
    .action(async (server, tool, { args, timeout, json, ...options }) => {
      if (options.file === "-") throw notFromStdin();
      const given = await jsonFlag("--args", args);
      const call = callTool(rig, server, tool, given, { ...options, timeoutSec: timeout });
      const result = await withProgress("Calling", call);
      print(json ? stringifyJson(result) : resultText(result));
    });

  const serve = mcp
    .command("serve")
    .description("Serve MCP on stdin and stdout; it acts as the seat in the environment")
    .action(() => {
      // Loaded by path, so that the SDK stays out of this bundle. The process ends when the server's input does.
      createRequire(programPath("rig"))(programPath("mcp"));
      return new Promise<void>(() => {});
    });
  addExamples(serve, ["claude mcp add rig -- rig mcp serve"]);
}
