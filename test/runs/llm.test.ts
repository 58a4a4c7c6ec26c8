import { afterAll, beforeAll, expect, test } from "vitest";
import { anthropic } from "../../src/features/runs/llm/anthropic.js";
import { ollama } from "../../src/features/runs/llm/ollama.js";
import { openai } from "../../src/features/runs/llm/openai.js";
import { readEvents } from "../support/calls.js";
import { Host } from "../support/host.js";
import { mockServer, Project } from "./support.js";

let host;
beforeAll(async () => {
  host = await Host.start();
});
afterAll(() => host.destroy());

const promptOf = ({ body }) => JSON.parse(body).messages.at(-1).content;
const failed = (words, attempts) => ({ error: expect.stringMatching(words), attempts });
const NUMBER = { output_schema: { n: "integer" } };

/** Asks one question for each of `replies`, with its name as the prompt and two attempts. `more` adds to a step. */
async function ask(provider, envFor, replies, more = {}) {
  using server = await mockServer((request) => replies[promptOf(request)]);
  const steps = Object.keys(replies).map((name) => ({
    name,
    action: "llm_invoke",
    on_failure: "skip",
    retry_policy: { max_attempts: 2, backoff_sec: 0 },
    ...more[name],
    config: { prompt: name, ...more[name]?.config },
  }));
  const project = new Project(
    host,
    { steps },
    { env: envFor(server.url), files: { ".openrig.yaml": `llm_provider: ${provider}` } },
  );
  const run = await project.run();
  const usage = {};
  for await (const { data } of readEvents(project.client, { after: 0, subject: project.id, kinds: ["llm.usage"] })) {
    usage[data.step] = data;
  }
  const sent = Object.fromEntries(
    server.requests.map((request) => [promptOf(request), { ...request, body: JSON.parse(request.body) }]),
  );
  return { steps: run.steps, sent, usage };
}

const tokens = (input_tokens, cache_read_tokens, cache_write_tokens, output_tokens) => ({
  input_tokens,
  cache_read_tokens,
  cache_write_tokens,
  output_tokens,
});

test("answers count in rig usage", async () => {
  const usage = { prompt_tokens: 1_000_000, completion_tokens: 100_000 };
  const body = { model: "gpt-5", usage, choices: [{ message: { content: "yes" }, finish_reason: "stop" }] };
  const env = (url) => ({ OPENAI_API_KEY: "sk-made-up-key", OPENAI_BASE_URL: `${url}/v1/` });
  await ask("openai", env, { one: { body }, two: { body } });
  const counts = { inputTokens: 2_000_000, cacheReadTokens: null, cacheWriteTokens: null, outputTokens: 200_000 };
  expect(await host.json(["usage"])).toEqual([{ key: expect.stringMatching(/^workflow:./), ...counts, costUsd: 4.5 }]);
});

test("OpenAI: text, JSON, token counts, and the cause of each failure", async () => {
  const said = (content, finish_reason = "stop", refusal = null, more = {}) => ({
    body: { choices: [{ message: { content, refusal }, finish_reason }], ...more },
  });
  const failure = (status, error, headers) => ({ status, headers, body: { error } });
  const counted = {
    model: "chosen-2027",
    usage: {
      prompt_tokens: 100,
      completion_tokens: 9,
      prompt_tokens_details: { cached_tokens: 60, cache_write_tokens: 30 },
    },
  };
  const { steps, sent, usage } = await ask(
    "openai",
    (url) => ({ OPENAI_API_KEY: "sk-made-up-key", OPENAI_BASE_URL: `${url}/v1/`, OPENAI_MODEL: "usual" }),
    {
      text: said(' {"as": "given"}\n', "stop", null, counted),
      json: said('{"n": 1}'),
      unfit: said('{"n": "1"}'),
      deep: said(`{"n": ${"[".repeat(300)}${"]".repeat(300)}}`),
      cut: said("half an ans", "length"),
      reasoned: said("", "length", null, counted),
      empty: said(" \n"),
      broken: said("half", "error"),
      declined: said(null, "stop", "I cannot."),
      key: failure(401, { message: "Incorrect API key provided: sk-made-up-key" }),
      quota: failure(429, { type: "insufficient_quota", code: null, message: "Over quota" }),
      credit: failure(429, { code: "project_spend_limit_exceeded", message: "Over the limit" }),
      rate: failure(429, { code: "rate_limit_exceeded", message: "Slow down" }, { "x-ratelimit-reset-tokens": "5ms" }),
      long: failure(400, { code: "context_length_exceeded", message: "Too many tokens" }),
      warm: failure(400, { message: "Unsupported value: 'temperature'" }),
      down: failure(500, { message: "Oops" }),
    },
    {
      text: { config: { system: "Be brief.", model: "chosen", reasoning_effort: "high" } },
      json: NUMBER,
      unfit: NUMBER,
      deep: NUMBER,
      cut: { config: { max_tokens: 3 } },
      reasoned: { config: { max_tokens: 3 } },
    },
  );
  expect(sent.text).toMatchObject({ url: "/v1/chat/completions", headers: { authorization: "Bearer sk-made-up-key" } });
  expect(sent.text.body).toEqual({
    model: "chosen",
    reasoning_effort: "high",
    messages: [
      { role: "system", content: "Be brief." },
      { role: "user", content: "text" },
    ],
  });
  expect(sent.json.body).toMatchObject({
    model: "usual",
    response_format: { type: "json_schema", json_schema: { name: "output", schema: { required: ["n"] } } },
  });
  expect(steps).toMatchObject({
    text: { output: ' {"as": "given"}\n' },
    json: { output: { n: 1 } },
    unfit: failed("output.n must be integer", 2),
    deep: { error_code: "limit_exceeded" },
    cut: failed("cut off", 2),
    reasoned: failed("cut off .* before any text", 2),
    empty: failed("is empty", 2),
    broken: failed("did not finish", 2),
    declined: failed("declined: I cannot", 2),
    key: failed(/refused the key .*provided: \*\*\*/, 1),
    quota: failed("quota is spent", 1),
    credit: failed("quota is spent", 1),
    rate: failed("rate limit was reached", 2),
    long: failed("prompt is too long", 1),
    warm: failed("does not take these settings", 1),
    down: failed("answered 500", 2),
  });
  expect(usage.text).toEqual({ step: "text", provider: "openai", model: "chosen-2027", ...tokens(10, 60, 30, 9) });
  expect(usage.json).toMatchObject({ model: "usual", ...tokens(null, null, null, null) });
  expect(usage.reasoned.output_tokens).toBe(9);
});

test.each([
  [{ model: openai.defaultModel }, "none"],
  [{ model: openai.defaultModel, reasoningEffort: "low" }, "low"],
  [{ model: "gpt-5.6-terra" }, undefined],
  [{ model: "gpt-5.6-terra", temperature: 0 }, "none"],
  [{ model: "gpt-4.1", temperature: 0 }, undefined],
  [{ model: "llama3.2", temperature: 0 }, undefined],
])("OpenAI is asked %j with the effort %s", (question, effort) => {
  expect(JSON.parse(openai.request(question, {}).body).reasoning_effort).toBe(effort);
});

test("Anthropic: text after reasoning, JSON, token counts, and the cause of each failure", async () => {
  const usage = { input_tokens: 10, cache_read_input_tokens: 60, cache_creation_input_tokens: 30, output_tokens: 9 };
  const said = (texts, stop_reason = "end_turn", more = {}) => ({
    body: {
      content: [{ type: "thinking", thinking: "Hm." }, ...texts.map((text) => ({ type: "text", text }))],
      stop_reason,
      usage,
      ...more,
    },
  });
  const failure = (status, type, message, more) => ({
    status,
    body: { type: "error", error: { type, message, ...more } },
  });
  const asked = await ask(
    "anthropic",
    (url) => ({ ANTHROPIC_API_KEY: "sk-ant-made-up", ANTHROPIC_BASE_URL: url }),
    {
      text: said(["one, ", "two"]),
      json: said(['{"n": 1}']),
      open: said(['```json\n{"any": 1}\n```']),
      cut: said([], "max_tokens"),
      full: said(["half"], "model_context_window_exceeded"),
      paused: said(["half"], "pause_turn"),
      declined: said(["half"], "refusal", { stop_details: { explanation: "Not this." } }),
      credit: failure(400, "invalid_request_error", "Your credit balance is too low to access the API."),
      payment: failure(402, "billing_error", "Check your card."),
      capped: failure(429, "rate_limit_error", "Capped.", { details: { error_code: "enforced_spend_limit_reached" } }),
      busy: failure(529, "overloaded_error", "Overloaded"),
      absent: failure(404, "not_found_error", "model: other"),
    },
    {
      text: { config: { system: "Be brief.", reasoning_effort: "low" } },
      json: { output_schema: { n: { type: "integer", minimum: 1 } }, config: { reasoning_effort: "none" } },
      open: { output_schema: { type: "object" } },
    },
  );
  expect(asked.sent.text).toMatchObject({
    url: "/v1/messages",
    headers: { "x-api-key": "sk-ant-made-up", "anthropic-version": "2023-06-01" },
  });
  expect(asked.sent.text.body).toEqual({
    model: "claude-haiku-5-5",
    system: "Be brief.",
    messages: [{ role: "user", content: "text" }],
    max_tokens: 16_384,
    output_config: { effort: "low" },
  });
  const schema = {
    type: "object",
    properties: { n: { type: "integer" } },
    required: ["n"],
    additionalProperties: false,
  };
  expect(asked.sent.json.body.output_config).toEqual({ format: { type: "json_schema", schema } });
  expect(asked.sent.json.body.thinking).toEqual({ type: "disabled" });
  expect(asked.sent.open.body).not.toHaveProperty("output_config");
  expect(asked.steps).toMatchObject({
    text: { output: "one, two" },
    json: { output: { n: 1 } },
    open: { output: { any: 1 } },
    cut: failed("cut off", 2),
    full: failed("cut off", 2),
    paused: failed("did not finish", 2),
    declined: failed("declined: Not this", 2),
    credit: failed("quota is spent", 1),
    payment: failed("quota is spent", 1),
    capped: failed("quota is spent", 1),
    busy: failed("answered 529", 2),
    absent: failed("model was not found", 1),
  });
  expect(asked.usage.text).toMatchObject({ provider: "anthropic", ...tokens(10, 60, 30, 9) });
});

test("Ollama: one unstreamed answer, and a long prompt is refused rather than cut", async () => {
  const said = (content, more) => ({ body: { message: { content }, done: true, done_reason: "stop", ...more } });
  const { steps, sent, usage } = await ask(
    "ollama",
    (url) => ({ OLLAMA_HOST: new URL(url).host }),
    {
      json: said('{"n": 1}', { prompt_eval_count: 7, eval_count: 3 }),
      cut: said("", { done_reason: "length" }),
      unfinished: said("half", { done: false }),
      long: { status: 400, body: { error: "the input length exceeds the context length" } },
      absent: { status: 404, body: { error: "model 'other' not found" } },
    },
    { json: { ...NUMBER, config: { reasoning_effort: "none" } } },
  );
  expect(sent.json).toMatchObject({
    url: "/api/chat",
    body: { stream: false, truncate: false, think: false, format: { type: "object" } },
  });
  expect(steps).toMatchObject({
    json: { output: { n: 1 } },
    cut: failed("cut off", 2),
    unfinished: failed("did not finish", 2),
    long: failed("prompt is too long", 1),
    absent: failed("model was not found", 1),
  });
  expect(usage.json).toMatchObject(tokens(7, null, null, 3));
});

test.each([
  ["", "http://127.0.0.1:11434", true],
  ["0.0.0.0", "http://127.0.0.1:11434", true],
  ["ollama.com", "https://ollama.com", true],
  [' "Ollama.com:443/" ', "https://ollama.com", true],
  ["http://ollama.com", "https://ollama.com", true],
  ["gpu.test", "http://gpu.test:11434", false],
  ["http://gpu.test:8080", "http://gpu.test:8080", true],
])("OLLAMA_HOST=%j is %s, and gets the key: %s", (OLLAMA_HOST, origin, withKey) => {
  const { url, headers } = ollama.request({}, { OLLAMA_HOST, OLLAMA_API_KEY: "made-up" });
  expect([url.href, "authorization" in headers]).toEqual([`${origin}/api/chat`, withKey]);
});

test("the providers' own addresses are HTTPS", () => {
  expect([openai, anthropic].map((provider) => provider.request({}, {}).url.href)).toEqual([
    "https://api.openai.com/v1/chat/completions",
    "https://api.anthropic.com/v1/messages",
  ]);
});
