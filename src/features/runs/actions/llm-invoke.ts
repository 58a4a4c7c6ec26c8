import type { RigError } from "../../../api/errors.js";
import { stepFailure } from "../../../api/runs.js";
import { field, type JsonObject } from "../../../base/json.js";
import { filled, text } from "../../../platform/files/schema.js";
import { asText } from "../../../platform/templates/pieces.js";
import type { Attempt, CallAction } from "../action.js";
import type { Settings } from "../plan.js";
import { parseFenced } from "./input.js";
import { ollama, openai, type Provider, type Question } from "./llm-providers.js";
import { bodyOf, type Reply, type Request, refusal, retryAfterMs, send } from "./request.js";

const TOO_LONG = /context[_ ](length|window|size)|(prompt|input) (is )?too long|string_above_max_length/i;

function providerOf(settings: Settings): Provider {
  return settings.llmProvider === "ollama" ? ollama : openai;
}

/** OpenAI's `error` is an object with a message and a code, and Ollama's is text. */
function explain(call: Attempt, provider: Provider, request: Request, reply: Reply): RigError {
  const error = field(bodyOf(reply), "error");
  const code = asText(field(error, "code"));
  const said = call.mask(asText(field(error, "message") ?? error ?? reply.text)).slice(0, 500);
  const fail = (what: string, hint: string, final = true): RigError =>
    stepFailure(`${what} (${reply.status}: ${said})`, hint, { final, retryAfterMs: retryAfterMs(reply) });
  if (reply.status === 401)
    return fail("The model's API refused the key", `Set ${provider.keyVariable} to a valid one, then resume the run.`);
  if (code === "insufficient_quota") return fail("The account's quota is spent", "Add credit, then resume the run.");
  if (reply.status === 429) {
    return fail(
      "The model's rate limit was reached",
      "With `on_failure: retry` the step waits as long as the API asks.",
      false,
    );
  }
  if (reply.status === 413 || TOO_LONG.test(`${code} ${said}`)) {
    return fail(
      "The prompt is too long for the model's context",
      "Shorten it with a `truncate_text` step, or choose another model.",
    );
  }
  if (reply.status === 404 && /model/i.test(`${code} ${said}`)) {
    return fail("The model was not found", `Set \`model\` or ${provider.modelVariable} to one that the server has.`);
  }
  return refusal(call, request, reply);
}

function parseAnswer(answer: string, schema: JsonObject): unknown {
  try {
    return parseFenced(answer);
  } catch {
    const hint = schema.type === "object" ? "Choose a model that supports structured output." : "Ask for an object.";
    throw stepFailure("The model's answer is not JSON.", `${hint} \`on_failure: retry\` asks again.`);
  }
}

export const llmInvoke: CallAction = {
  config: {
    properties: {
      prompt: filled("What to ask the model."),
      system: text("The model's instructions."),
      model: filled("The model's name. The default is OPENAI_MODEL or OLLAMA_MODEL."),
      temperature: { type: "number", description: "How freely the model samples, from 0.", minimum: 0 },
      max_tokens: { type: "integer", description: "The longest answer, in tokens.", minimum: 1 },
    },
    required: ["prompt"],
  },
  repeatable: true,

  check({ settings, env, reads, unset }) {
    const provider = providerOf(settings);
    reads(provider.variables);
    // Other servers with this API often need no key.
    if (provider === openai && !env.OPENAI_API_KEY && !env.OPENAI_BASE_URL) unset([], "OPENAI_API_KEY");
  },

  async run(call) {
    const { config, env, step } = call;
    const provider = providerOf(call.run.plan.settings);
    const schema = step.outputSchema?.type === "string" ? undefined : step.outputSchema;
    // Not every server holds the model to the schema, so the model is told as well.
    const format = schema && `Answer with only JSON that fits this JSON Schema: ${JSON.stringify(schema)}`;
    const system = [asText(config.system), format].filter(Boolean).join("\n\n");
    const messages: Question["messages"] = system ? [{ role: "system", content: system }] : [];
    messages.push({ role: "user", content: asText(config.prompt) });
    const model = asText(config.model) || env[provider.modelVariable] || provider.defaultModel;
    const question = { model, messages, schema, temperature: config.temperature, maxTokens: config.max_tokens };

    const request = provider.request(question, env);
    const reply = await send(call, request);
    if (!reply.ok) throw explain(call, provider, request, reply);
    const answer = provider.answer(bodyOf(reply));
    if (answer.refusal || answer.reason === "content_filter") {
      throw stepFailure(`The model declined: ${asText(answer.refusal ?? answer.reason)}`, "Change the prompt.");
    }
    if (typeof answer.text !== "string") throw refusal(call, request, reply);
    if (answer.reason === "length" && (schema || config.max_tokens === undefined)) {
      throw stepFailure("The model's answer was cut off at its length limit.", "Ask for less, or raise `max_tokens`.");
    }
    return schema ? parseAnswer(answer.text, schema) : answer.text;
  },
};
