import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { ERRORS } from "./model-errors.js";

const textOf = (content) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("\n");

/** Anthropic's Messages API, as Claude Code and Pi call it. */
const messages = {
  read: (body) => ({
    turns: body.messages.flatMap(({ role, content }) =>
      (typeof content === "string" ? [{ text: content }] : content).map((part) =>
        part.type === "tool_result"
          ? { role: "tool", text: textOf(part.content), id: part.tool_use_id }
          : { role, text: part.text ?? "" },
      ),
    ),
    tools: (body.tools ?? []).map(({ name }) => ({ name })),
  }),
  answer(id, { text, tool, input, usage: tokens, model }) {
    const block = tool ? { type: "tool_use", id, name: tool.name, input: {} } : { type: "text", text: "" };
    const delta = tool
      ? { type: "input_json_delta", partial_json: JSON.stringify(input) }
      : { type: "text_delta", text };
    const usage = {
      input_tokens: tokens.input,
      cache_read_input_tokens: tokens.cacheRead,
      cache_creation_input_tokens: tokens.cacheWrite,
      output_tokens: tokens.output,
    };
    const message = {
      id,
      type: "message",
      role: "assistant",
      model,
      content: [],
      usage: { ...usage, output_tokens: 1 },
    };
    return [
      { type: "message_start", message },
      { type: "content_block_start", index: 0, content_block: block },
      { type: "content_block_delta", index: 0, delta },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: tool ? "tool_use" : "end_turn" }, usage },
      { type: "message_stop" },
    ];
  },
};

/** OpenAI's Responses API, as Codex calls it. */
const responses = {
  read: (body) => ({
    turns: body.input.map(({ type, role, content, output, call_id: id }) =>
      type === "function_call_output" ? { role: "tool", text: textOf(output), id } : { role, text: textOf(content) },
    ),
    tools: (body.tools ?? []).flatMap(
      ({ name, tools }) => tools?.map((tool) => ({ name: tool.name, namespace: name })) ?? { name },
    ),
  }),
  answer(id, { text, tool, input, usage: tokens }) {
    const usage = {
      input_tokens: tokens.input + tokens.cacheRead,
      input_tokens_details: { cached_tokens: tokens.cacheRead },
      output_tokens: tokens.output,
      total_tokens: tokens.input + tokens.cacheRead + tokens.output,
    };
    const item = tool
      ? { type: "function_call", call_id: id, ...tool, arguments: JSON.stringify(input) }
      : { type: "message", id, role: "assistant", content: [{ type: "output_text", text }] };
    return [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id, usage } },
    ];
  },
};

/**
 * A model on loopback that does what the test says. `when(word, ...steps)` answers the prompt that has `word` in it:
 * each step is given the request and gives the next tool call, `{ tool, input }`, or `{ text }`, or `{ error }` with a
 * name from `ERRORS`. A step that never resolves is a call that hangs. All else is answered "ok".
 */
export class MockModel {
  /** Every request that offered tools, as `{ turns: [{ role, text }], tools, body, headers }`. */
  requests = [];
  /** Those without tools too. Each has its time `at`, and then its `error` or its `usage`, which differs for each. */
  all = [];
  /** While this names an error, every request gets it. */
  failing;
  /**
   * Takes the place of `when`, as one step for every request. A tool's result is the turn with its request's `id`. The
   * conversations are then not kept, since those of a long run would fill the memory.
   */
  script;
  #resetsAt = 0;
  #scripts = new Map();
  #ids = 0;
  #server = createServer((request, response) => this.#serve(request, response));

  static async start() {
    const model = new MockModel();
    await once(model.#server.listen(0, "127.0.0.1"), "listening");
    model.url = `http://127.0.0.1:${model.#server.address().port}`;
    return model;
  }

  when(word, ...steps) {
    this.#scripts.set(word, steps);
  }

  /** The latest request whose conversation has `word` in a prompt. */
  latest(word) {
    return this.requests.findLast((request) => count(request, word) > 0);
  }

  /** Refuses every request for at least `durationMs`, as a usage limit does. Gives the time of the reset. */
  limit(durationMs) {
    this.#resetsAt = Math.ceil((Date.now() + durationMs) / 1000) * 1000;
    return this.#resetsAt;
  }

  /** Ends a limit early, and any other failure. */
  recover() {
    this.#resetsAt = 0;
    this.failing = undefined;
  }

  /** The tokens of all responses so far. `input` leaves out cached ones. */
  totals() {
    const sum = (kind) => this.all.reduce((total, { usage }) => total + (usage?.[kind] ?? 0), 0);
    return Object.fromEntries(["input", "cacheRead", "cacheWrite", "output"].map((kind) => [kind, sum(kind)]));
  }

  close() {
    this.#server.close().closeAllConnections();
  }

  async #serve(incoming, response) {
    const path = incoming.url.split("?")[0];
    const api = { "/v1/messages": messages, "/v1/responses": responses }[path];
    const body = api && (await json(incoming).catch(() => undefined));
    if (!body) return response.writeHead(404).end();
    const request = { ...api.read(body), body, headers: incoming.headers, at: Date.now() };
    this.all.push(request);
    if (this.script) response.on("close", () => Object.assign(request, { turns: [], tools: [], body: {} }));
    // Titles and the like are asked for with no tools.
    if (request.tools.length > 0) this.requests.push(request);
    const call = this.#refusal() ?? (await (this.script ? this.script(request) : this.#nextCall(request)));
    request.error = call?.error;
    const refusal = call?.error && ERRORS[path][call.error]((call.resetsAt ?? this.#resetsAt) / 1000);
    if (refusal?.status) {
      response.writeHead(refusal.status, { "content-type": "application/json", ...refusal.headers });
      return response.end(JSON.stringify(refusal.body));
    }
    // The agent hung up while the model was thinking, so nothing is billed.
    if (response.destroyed) return;
    const events = refusal?.events ?? this.#answer(api, request, call);
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
  }

  #refusal() {
    const error = Date.now() < this.#resetsAt ? "limit" : this.failing;
    return error && { error };
  }

  #answer(api, request, call) {
    const number = ++this.#ids;
    request.usage = { input: 100 + number, cacheRead: 1000 + 7 * number, cacheWrite: 0, output: 10 + 3 * number };
    if (api === messages) request.usage.cacheWrite = 50 + 2 * number;
    const tool = call?.tool && request.tools.find(({ name }) => name === call.tool || name?.endsWith(`__${call.tool}`));
    const text = call?.text ?? (call?.tool ? `no ${call.tool}` : "ok");
    const { usage, body, id } = Object.assign(request, { id: `id_${number}` });
    return api.answer(id, { text, tool, input: call?.input, usage, model: body.model });
  }

  #nextCall(request) {
    if (request.tools.length === 0) return undefined;
    const [, steps] = [...this.#scripts].find(([word, steps]) => steps.length > 0 && count(request, word) > 0) ?? [];
    return steps?.shift()(request);
  }
}

/** How often `word` was said to the model in the conversation of `request`. */
export function count(request, word) {
  const said = request?.turns.filter(({ role }) => role !== "assistant").map(({ text }) => text) ?? [];
  return said.join("\n").split(word).length - 1;
}
