import { isLoopback } from "../../../base/addresses.js";
import { field } from "../../../base/json.js";
import { parseUrl } from "../../../platform/templates/url.js";
import { bearer, chatMessages, count, type Provider, postJson, textOf, usageOf } from "./provider.js";

/** As Ollama reads OLLAMA_HOST: with no scheme it is HTTP, by default on port 11434. Its own cloud is always HTTPS. */
function ollamaUrl(host: string): URL {
  const [authority = "", ...path] = host.replace(/^(?=:|$)/, "127.0.0.1").split("/");
  const port = /:\d+$/.test(authority) ? "" : ":11434";
  const url = parseUrl(host.includes("://") ? host : [`http://${authority}${port}`, ...path].join("/"));
  if (/(^|\.)ollama\.com\.?$/.test(url.hostname)) Object.assign(url, { protocol: "https:", port: "" });
  // The same variable tells the server where to listen.
  if (["0.0.0.0", "[::]"].includes(url.hostname)) url.hostname = "127.0.0.1";
  return url;
}

export const ollama: Provider = {
  modelVariable: "OLLAMA_MODEL",
  defaultModel: "llama3.2",
  keyVariable: "OLLAMA_API_KEY",
  variables: ["OLLAMA_HOST"],
  lacksKey: () => false,

  request(question, env) {
    const { model, schema, temperature, maxTokens, reasoningEffort } = question;
    const host = (env.OLLAMA_HOST ?? "").replace(/^[\s"']+|[\s"']+$/g, "");
    const url = ollamaUrl(host);
    // The key crosses a network in the clear only for someone who wrote `http://`.
    const trusted = url.protocol === "https:" || isLoopback(url.hostname) || host.includes("://");
    return postJson(url, "/api/chat", bearer(trusted ? env.OLLAMA_API_KEY : undefined), {
      model,
      messages: chatMessages(question),
      stream: false,
      // Or Ollama drops the part of a long prompt that does not fit, and answers the rest.
      truncate: false,
      format: schema,
      think: reasoningEffort === "none" ? false : reasoningEffort,
      options: { temperature, num_predict: maxTokens },
    });
  },

  answer(body) {
    const message = field(body, "message");
    if (message === undefined) return undefined;
    const reason = field(body, "done_reason");
    return {
      ending: reason === "length" ? "cut" : field(body, "done") === false ? "broken" : "whole",
      reason: reason ?? "not done",
      text: textOf(field(message, "content")),
      usage: usageOf(count(body, "prompt_eval_count"), {
        cache_read_tokens: count(body, "prompt_eval_cached_count"),
        cache_write_tokens: null,
        output_tokens: count(body, "eval_count"),
      }),
    };
  },
};
