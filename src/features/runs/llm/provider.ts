import type { Environment } from "../../../api/environment.js";
import { field, type JsonObject, stringifyJson } from "../../../base/json.js";
import type { HeaderMap, Request } from "../../../platform/http/message.js";

export const REASONING_EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"] as const;

export interface Question {
  model: string;
  system: string | undefined;
  prompt: string;
  schema: JsonObject | undefined;
  temperature: unknown;
  maxTokens: unknown;
  reasoningEffort: unknown;
}

/** A count that the server did not give is null. */
export interface Usage {
  /** Without those that were read from a cache or written to it. */
  input_tokens: number | null;
  cache_read_tokens: number | null;
  cache_write_tokens: number | null;
  /** With those spent on reasoning. */
  output_tokens: number | null;
}

export interface Answer {
  /** `cut` is by a limit on tokens, and `broken` by anything else. */
  ending: "whole" | "cut" | "declined" | "broken";
  /** The server's own word for that ending. */
  reason: unknown;
  text: string;
  usage: Usage;
}

/** One API for chat models. */
export interface Provider {
  modelVariable: string;
  defaultModel: string;
  keyVariable: string;
  /** The other variables that it reads. */
  variables: string[];
  /** Whether a request from this environment is sure to be refused for want of a key. */
  lacksKey(env: Environment): boolean;
  request(question: Question, env: Environment): Request;
  /** Undefined if the body holds no answer. */
  answer(body: unknown): Answer | undefined;
}

export function postJson(base: URL, path: string, headers: HeaderMap, body: JsonObject): Request {
  const url = new URL(base);
  url.pathname = url.pathname.replace(/\/*$/, path);
  return {
    method: "POST",
    url,
    headers: { "content-type": "application/json", ...headers },
    body: stringifyJson(body),
  };
}

export function bearer(key: string | undefined): HeaderMap {
  return key ? { authorization: `Bearer ${key.trim()}` } : {};
}

export function chatMessages({ system, prompt }: Question): JsonObject[] {
  return [...(system ? [{ role: "system", content: system }] : []), { role: "user", content: prompt }];
}

/** The text of a message whose content is text or a list of parts, of which some may be reasoning. */
export function textOf(content: unknown): string {
  if (!Array.isArray(content)) return typeof content === "string" ? content : "";
  return content.map((part) => (field(part, "type") === "text" ? textOf(field(part, "text")) : "")).join("");
}

export function count(value: unknown, key: string): number | null {
  const found = field(value, key);
  return typeof found === "number" ? found : null;
}

/** For an API whose count of the prompt includes the cached tokens. */
export function usageOf(prompt: number | null, rest: Omit<Usage, "input_tokens">): Usage {
  const cached = (rest.cache_read_tokens ?? 0) + (rest.cache_write_tokens ?? 0);
  return { input_tokens: prompt === null ? null : Math.max(prompt - cached, 0), ...rest };
}
