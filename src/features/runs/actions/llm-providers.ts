import type { Environment } from "../../../api/environment.js";
import { field, type JsonObject } from "../../../base/json.js";
import { parseUrl } from "../../../platform/templates/url.js";
import type { Request } from "./request.js";

export interface Question {
  model: string;
  messages: Array<{ role: "system" | "user"; content: string }>;
  schema: JsonObject | undefined;
  temperature: unknown;
  maxTokens: unknown;
}

export interface Answer {
  text: unknown;
  /** `stop`, `length` or `content_filter`. */
  reason: unknown;
  refusal?: unknown;
}

export interface Provider {
  variables: string[];
  modelVariable: string;
  defaultModel: string;
  keyVariable: string;
  request(question: Question, env: Environment): Request;
  answer(body: unknown): Answer;
}

function post(url: URL, path: string, key: string | undefined, body: JsonObject): Request {
  url.pathname = url.pathname.replace(/\/*$/, path);
  const headers = { "content-type": "application/json", ...(key && { authorization: `Bearer ${key.trim()}` }) };
  return { method: "POST", url, headers, body: JSON.stringify(body) };
}

export const openai: Provider = {
  variables: ["OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_MODEL"],
  modelVariable: "OPENAI_MODEL",
  defaultModel: "gpt-4o-mini",
  keyVariable: "OPENAI_API_KEY",

  request({ model, messages, schema, temperature, maxTokens }, env) {
    // The API takes only an object at the root. `strict` is left off, as it refuses most schemas that people write.
    const format =
      schema?.type === "object" ? { type: "json_schema", json_schema: { name: "output", schema } } : undefined;
    return post(parseUrl(env.OPENAI_BASE_URL || "https://api.openai.com/v1"), "/chat/completions", env.OPENAI_API_KEY, {
      model,
      messages,
      temperature,
      max_completion_tokens: maxTokens,
      response_format: format,
    });
  },

  answer(body) {
    const choices = field(body, "choices");
    const choice: unknown = Array.isArray(choices) ? choices[0] : undefined;
    const message = field(choice, "message");
    return {
      text: field(message, "content"),
      reason: field(choice, "finish_reason"),
      refusal: field(message, "refusal"),
    };
  },
};

/** As Ollama reads OLLAMA_HOST: without a scheme it is HTTP, on port 11434 unless another is given. */
export function ollamaUrl(host = ""): URL {
  if (host.includes("://")) return parseUrl(host);
  const [authority = "", ...path] = host
    .trim()
    .replace(/^(?=:|$)/, "127.0.0.1")
    .split("/");
  return parseUrl([`http://${authority}${/:\d+$/.test(authority) ? "" : ":11434"}`, ...path].join("/"));
}

export const ollama: Provider = {
  variables: ["OLLAMA_HOST", "OLLAMA_MODEL", "OLLAMA_API_KEY"],
  modelVariable: "OLLAMA_MODEL",
  defaultModel: "llama3.2",
  keyVariable: "OLLAMA_API_KEY",

  request: ({ model, messages, schema, temperature, maxTokens }, env) =>
    post(ollamaUrl(env.OLLAMA_HOST), "/api/chat", env.OLLAMA_API_KEY, {
      model,
      messages,
      stream: false,
      // Or Ollama drops the part of a long prompt that does not fit, and answers the rest.
      truncate: false,
      format: schema,
      options: { temperature, num_predict: maxTokens },
    }),

  answer: (body) => ({ text: field(field(body, "message"), "content"), reason: field(body, "done_reason") }),
};
