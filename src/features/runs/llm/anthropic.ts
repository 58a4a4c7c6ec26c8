import { mapValues } from "../../../base/collections.js";
import { field, isObject, type JsonObject } from "../../../base/json.js";
import { parseUrl } from "../../../platform/templates/url.js";
import { type Answer, bearer, count, type Provider, postJson, textOf } from "./provider.js";

const API_VERSION = "2023-06-01";
/** The API wants a limit, which also covers reasoning. It asks for streaming well above this. */
const DEFAULT_MAX_TOKENS = 16_384;

/** Any other reason, such as `pause_turn`, leaves the answer unfinished. */
const ENDINGS = new Map<unknown, Answer["ending"]>([
  ["end_turn", "whole"],
  ["stop_sequence", "whole"],
  ["max_tokens", "cut"],
  ["model_context_window_exceeded", "cut"],
  ["refusal", "declined"],
]);

/**
 * The shape of `schema` as structured outputs take it, with closed objects and no bounds. Undefined if that would rule
 * out what the schema asks for, or might be refused: unions, references, and open or optional fields.
 */
function enforceable(schema: unknown): JsonObject | undefined {
  if (!isObject(schema) || ["$ref", "anyOf", "oneOf", "allOf"].some((key) => key in schema)) return undefined;
  const { type, properties, required } = schema;
  if (["string", "number", "integer", "boolean", "null"].includes(String(type))) return { type, enum: schema.enum };
  if (type === "array") {
    const items = enforceable(schema.items);
    return items && { type, items };
  }
  if (type !== "object" || !isObject(properties) || !Array.isArray(required) || schema.additionalProperties)
    return undefined;
  const fields = mapValues(properties, enforceable);
  const closed = required.length === Object.keys(fields).length && required.every((name) => fields[name]);
  return closed && required.length > 0
    ? { type, properties: fields, required, additionalProperties: false }
    : undefined;
}

/** The Messages API. */
export const anthropic: Provider = {
  modelVariable: "ANTHROPIC_MODEL",
  defaultModel: "claude-haiku-5-5",
  keyVariable: "ANTHROPIC_API_KEY",
  variables: ["ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN"],
  lacksKey: (env) => !env.ANTHROPIC_API_KEY && !env.ANTHROPIC_AUTH_TOKEN && !env.ANTHROPIC_BASE_URL,

  request({ model, system, prompt, schema, temperature, maxTokens, reasoningEffort }, env) {
    const headers = {
      "anthropic-version": API_VERSION,
      ...(env.ANTHROPIC_API_KEY && { "x-api-key": env.ANTHROPIC_API_KEY.trim() }),
      ...bearer(env.ANTHROPIC_AUTH_TOKEN),
    };
    const effort = reasoningEffort === "none" ? undefined : reasoningEffort;
    const shape = schema?.type === "object" ? enforceable(schema) : undefined;
    const format = shape && { type: "json_schema", schema: shape };
    return postJson(parseUrl(env.ANTHROPIC_BASE_URL || "https://api.anthropic.com"), "/v1/messages", headers, {
      model,
      system,
      messages: [{ role: "user", content: prompt }],
      max_tokens: maxTokens ?? DEFAULT_MAX_TOKENS,
      temperature,
      thinking: reasoningEffort === "none" ? { type: "disabled" } : undefined,
      output_config: effort || format ? { effort, format } : undefined,
    });
  },

  answer(body) {
    const content = field(body, "content");
    if (!Array.isArray(content)) return undefined;
    const reason = field(body, "stop_reason");
    const usage = field(body, "usage");
    return {
      ending: ENDINGS.get(reason) ?? "broken",
      reason: field(field(body, "stop_details"), "explanation") ?? reason,
      text: textOf(content),
      usage: {
        input_tokens: count(usage, "input_tokens"),
        cache_read_tokens: count(usage, "cache_read_input_tokens"),
        cache_write_tokens: count(usage, "cache_creation_input_tokens"),
        output_tokens: count(usage, "output_tokens"),
      },
    };
  },
};
