import { RigError } from "../../../api/errors.js";
import { stepFailure } from "../../../api/runs.js";
import { field, type JsonObject, stringifyJson } from "../../../base/json.js";
import { choice, filled, text } from "../../../platform/files/schema.js";
import { NETWORK_VARIABLES } from "../../../platform/http/network.js";
import { asText } from "../../../platform/templates/pieces.js";
import type { CallAction, Start } from "../action.js";
import { parseFenced } from "../actions/input.js";
import { bodyOf, sendFor } from "../actions/request.js";
import type { Settings } from "../plan.js";
import { anthropic } from "./anthropic.js";
import { checkAnswer, explainRefusal } from "./failures.js";
import { ollama } from "./ollama.js";
import { openai } from "./openai.js";
import { type Provider, type Question, REASONING_EFFORTS } from "./provider.js";

const PROVIDERS: Record<string, Provider> = { openai, anthropic, ollama };

function providerOf({ llmProvider = "openai" }: Settings): Provider & { name: string } {
  return { name: llmProvider, ...(PROVIDERS[llmProvider] ?? openai) };
}

function questionOf({ config, env, step }: Start, provider: Provider): Question {
  const schema = step.outputSchema?.type === "string" ? undefined : step.outputSchema;
  // Not every server holds the model to the schema, so the model is told as well.
  const format = schema && `Answer with only JSON that fits this JSON Schema: ${stringifyJson(schema)}`;
  return {
    model: asText(config.model) || env[provider.modelVariable] || provider.defaultModel,
    system: [asText(config.system), format].filter(Boolean).join("\n\n") || undefined,
    prompt: asText(config.prompt),
    schema,
    temperature: config.temperature ?? undefined,
    maxTokens: config.max_tokens ?? undefined,
    reasoningEffort: config.reasoning_effort || undefined,
  };
}

function parseAnswer(answer: string, schema: JsonObject): unknown {
  try {
    return parseFenced(answer);
  } catch (error) {
    if (error instanceof RigError && error.code === "limit_exceeded") throw error;
    const hint = schema.type === "object" ? "Choose a model that supports structured output." : "Ask for an object.";
    throw stepFailure("The model's answer is not JSON.", `${hint} \`on_failure: retry\` asks again.`);
  }
}

export const llmInvoke: CallAction = {
  config: {
    properties: {
      prompt: filled("What to ask the model."),
      system: text("The model's instructions."),
      model: filled("The model's name. The default is OPENAI_MODEL, ANTHROPIC_MODEL or OLLAMA_MODEL."),
      temperature: { type: "number", description: "How freely the model samples, from 0.", minimum: 0 },
      max_tokens: { type: "integer", description: "The most tokens to spend on reasoning and answer.", minimum: 1 },
      reasoning_effort: choice("How much the model reasons before it answers.", REASONING_EFFORTS),
    },
    required: ["prompt"],
  },
  repeatable: true,

  check({ settings, env, reads, unset }) {
    const { keyVariable, modelVariable, variables, lacksKey } = providerOf(settings);
    reads([keyVariable, modelVariable, ...variables, ...NETWORK_VARIABLES]);
    if (lacksKey(env)) unset([], keyVariable);
  },

  async run(call) {
    const provider = providerOf(call.run.plan.settings);
    const question = questionOf(call, provider);
    const reply = await sendFor(call, provider.request(question, call.env));
    const body = reply.ok ? bodyOf(reply) : undefined;
    const answer = provider.answer(body);
    if (!answer) throw explainRefusal(call, provider, reply);
    // An answer that turns out to be of no use was paid for too.
    const model = call.mask(asText(field(body, "model")) || question.model);
    await call.emit("llm.usage", { provider: provider.name, model, ...answer.usage });
    checkAnswer(answer);
    return question.schema ? parseAnswer(answer.text, question.schema) : answer.text;
  },
};
