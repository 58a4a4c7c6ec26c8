import type { Tool as Definition, ToolAnnotations } from "@modelcontextprotocol/server";
import type { NodeClient } from "../../api/client/node-client.js";
import { jsonPieces } from "../../api/data.js";
import { type ErrorJson, RigError } from "../../api/errors.js";
import { type Field, isOmitted, type ToolArgument } from "../../api/fields.js";
import { MIB } from "../../api/limits.js";
import { type Declared, type Verb, verbsIn } from "../../api/verb.js";
import { toolArgument, toolName } from "../../api/verb-names.js";
import * as VERBS from "../../api/verbs/index.js";
import { isObject, type JsonObject } from "../../base/json.js";

/** Far more than a model can read, and well within what MCP clients take as one message. */
const ANSWER_BYTES = 4 * MIB;

/** What is left out has the protocol's default: not read-only, destructive, and open to the world. */
const ANNOTATIONS: Record<Verb["effect"], ToolAnnotations> = {
  reads: { readOnlyHint: true, openWorldHint: false },
  // Every change is one more entry in a history, so none destroys anything.
  writes: { destructiveHint: false, openWorldHint: false },
  runs: { readOnlyHint: false, destructiveHint: true },
};

type Argument = ToolArgument & { name: string; key: string; field: Field };

export interface Tool extends Declared {
  definition: Definition;
  arguments: Argument[];
}

function schemaOf({ field, help, max, default: own }: Argument) {
  const fallback = own ?? field.default;
  const choices = field.choices && { enum: [...field.choices] };
  return {
    ...(field.type !== "json" && { type: field.type }),
    ...(field.type === "array" ? { items: { type: "string", ...choices } } : choices),
    ...(typeof fallback === "number" && { default: fallback }),
    ...(max !== undefined && { maximum: max }),
    ...(help && { description: help }),
  };
}

function toolFor(declared: Declared): Tool | [] {
  const { tool, input, effect } = declared.verb;
  const name = toolName(declared);
  if (isOmitted(tool) || !name) return [];
  const all = Object.entries(input).flatMap(([key, field]) => {
    const argument = toolArgument(key, field);
    return argument ? { ...argument, key, field } : [];
  });
  const required = all.filter((each) => each.field.required && each.default === undefined).map((each) => each.name);
  const properties = Object.fromEntries(all.map((each) => [each.name, schemaOf(each)]));
  const inputSchema = { type: "object" as const, properties, ...(required.length > 0 && { required }) };
  const definition = { name, description: tool.description, inputSchema, annotations: ANNOTATIONS[effect] };
  return { ...declared, definition, arguments: all };
}

export const TOOLS: Tool[] = verbsIn(VERBS).flatMap(toolFor);

function problemWith({ field, max = Number.POSITIVE_INFINITY }: Argument, value: unknown): string | undefined {
  if (value === undefined) return field.required ? "it is missing" : undefined;
  if (field.type === "object" && !isObject(value)) return "it must be an object";
  // Checking content means writing it out, which the verb does anyway.
  if (!field.content && field.parse(value) === undefined) return `it must be ${field.expected}`;
  return typeof value === "number" && value > max ? `it must be ${max} at most` : undefined;
}

/** The verb's input. An unknown argument is refused, or a misspelt `host` would quietly act on the wrong machine. */
function inputFrom(tool: Tool, given: JsonObject): JsonObject {
  const names = tool.arguments.map(({ name }) => name);
  const problems = Object.keys(given).flatMap((name) => (names.includes(name) ? [] : `${name}: it is unknown`));
  const input: JsonObject = {};
  for (const argument of tool.arguments) {
    const { name, key, field, default: fallback } = argument;
    // Models send null for an argument that they mean to leave out.
    const value = field.type === "json" ? given[name] : (given[name] ?? undefined);
    input[key] = value !== undefined ? value : typeof fallback === "function" ? fallback() : fallback;
    const problem = problemWith(argument, input[key]);
    if (problem) problems.push(`${name}: ${problem}`);
  }
  if (problems.length === 0) return input;
  const hint = `${tool.definition.name} takes: ${names.join(", ") || "no arguments"}.`;
  throw new RigError("invalid_argument", `${problems.join("; ")}.`, hint);
}

export interface ToolContext {
  /** Acts as the seat in the environment. */
  client: NodeClient;
  /** Aborts when the agent cancels the call, or has gone. */
  signal: AbortSignal;
}

/** Resolves to JSON text, or rejects with a `RigError`. */
export async function callTool(tool: Tool, given: JsonObject, { client, signal }: ToolContext): Promise<string> {
  const { verb } = tool;
  const missing: ErrorJson[] = [];
  const result = await verb.perform(client, inputFrom(tool, given), {
    // Only a wait is given up. Any other call ends soon, and its answer says whether it took effect.
    signal: verb.input.waitSeconds && signal,
    limitBytes: ANSWER_BYTES,
    unattended: true,
    onMissingHost: (host, error) => missing.push({ ...error.toJSON(), host }),
  });
  const answer = !isOmitted(verb.tool) && verb.tool.answer ? verb.tool.answer(result) : result;
  const withMissing = (): unknown => (Array.isArray(answer) ? [...answer, ...missing] : { ...Object(answer), missing });
  return [...jsonPieces(missing.length === 0 ? answer : withMissing())].join("");
}
