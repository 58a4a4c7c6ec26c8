import { field } from "../../../base/json.js";
import { parseUrl } from "../../../platform/templates/url.js";
import {
  type Answer,
  bearer,
  chatMessages,
  count,
  type Provider,
  postJson,
  type Question,
  textOf,
  usageOf,
} from "./provider.js";

const DEFAULT_MODEL = "gpt-6-luna";
/** From GPT-5.1 on, a model takes a temperature only while it does not reason. */
const SAMPLES_WITHOUT_REASONING = /(^|\/)gpt-(5\.\d|[6-9])(?!.*-chat)/;

/** Other servers with this API have their own words, so one that is not here counts as a whole answer. */
const ENDINGS = new Map<unknown, Answer["ending"]>([
  ["length", "cut"],
  ["model_length", "cut"],
  ["content_filter", "declined"],
  ["error", "broken"],
  ["abort", "broken"],
  ["insufficient_system_resource", "broken"],
]);

/** The default model does not reason unless it is asked to, so that `max_tokens` is all for the answer. */
function effortOf({ model, temperature = 1, reasoningEffort }: Question): unknown {
  const plain = model === DEFAULT_MODEL || (temperature !== 1 && SAMPLES_WITHOUT_REASONING.test(model));
  return reasoningEffort ?? (plain ? "none" : undefined);
}

/** Chat Completions, which many other servers speak too. */
export const openai: Provider = {
  modelVariable: "OPENAI_MODEL",
  defaultModel: DEFAULT_MODEL,
  keyVariable: "OPENAI_API_KEY",
  variables: ["OPENAI_BASE_URL"],
  lacksKey: (env) => !env.OPENAI_API_KEY && !env.OPENAI_BASE_URL,

  request(question, env) {
    const { model, schema, temperature, maxTokens } = question;
    const base = parseUrl(env.OPENAI_BASE_URL || "https://api.openai.com/v1");
    return postJson(base, "/chat/completions", bearer(env.OPENAI_API_KEY), {
      model,
      messages: chatMessages(question),
      temperature,
      max_completion_tokens: maxTokens,
      reasoning_effort: effortOf(question),
      // The API takes only an object at the root. `strict` is left off, as it refuses most schemas that people write.
      response_format:
        schema?.type === "object" ? { type: "json_schema", json_schema: { name: "output", schema } } : undefined,
    });
  },

  answer(body) {
    const choices = field(body, "choices");
    const choice: unknown = Array.isArray(choices) ? choices[0] : undefined;
    if (choice === undefined) return undefined;
    const message = field(choice, "message");
    const refusal = field(message, "refusal");
    const reason = field(choice, "finish_reason");
    const usage = field(body, "usage");
    const cache = field(usage, "prompt_tokens_details");
    return {
      ending: refusal ? "declined" : (ENDINGS.get(reason) ?? "whole"),
      reason: refusal || reason,
      text: textOf(field(message, "content")),
      usage: usageOf(count(usage, "prompt_tokens"), {
        cache_read_tokens: count(cache, "cached_tokens"),
        cache_write_tokens: count(cache, "cache_write_tokens"),
        output_tokens: count(usage, "completion_tokens"),
      }),
    };
  },
};
