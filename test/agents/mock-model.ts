import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const textOf = (content) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("\n");

/** Anthropic's Messages API, as Claude Code and Pi call it. */
const messages = {
  read: (body) => ({
    turns: body.messages.flatMap(({ role, content }) =>
      (typeof content === "string" ? [{ text: content }] : content).map((part) =>
        part.type === "tool_result" ? { role: "tool", text: textOf(part.content) } : { role, text: part.text ?? "" },
      ),
    ),
    tools: (body.tools ?? []).map(({ name }) => ({ name })),
  }),
  answer(id, { text, tool, input }) {
    const block = tool ? { type: "tool_use", id, name: tool.name, input: {} } : { type: "text", text: "" };
    const delta = tool
      ? { type: "input_json_delta", partial_json: JSON.stringify(input) }
      : { type: "text_delta", text };
    const usage = { input_tokens: 1, output_tokens: 1 };
    return [
      { type: "message_start", message: { id, type: "message", role: "assistant", model: "m", content: [], usage } },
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
    turns: body.input.map(({ type, role, content, output }) =>
      type === "function_call_output" ? { role: "tool", text: textOf(output) } : { role, text: textOf(content) },
    ),
    tools: (body.tools ?? []).flatMap(
      ({ name, tools }) => tools?.map((tool) => ({ name: tool.name, namespace: name })) ?? { name },
    ),
  }),
  answer(id, { text, tool, input }) {
    const item = tool
      ? { type: "function_call", call_id: id, ...tool, arguments: JSON.stringify(input) }
      : { type: "message", id, role: "assistant", content: [{ type: "output_text", text }] };
    return [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id } },
    ];
  },
};

/**
 * A model on loopback that does what the test says. `when(word, ...steps)` answers the prompt that has `word` in it:
 * each step is given the request and gives the next tool call, `{ tool, input }`. All else is answered "ok".
 */
export class MockModel {
  /** Every request that offered tools, as `{ turns: [{ role, text }], tools, body, headers }`. */
  requests = [];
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

  close() {
    this.#server.close().closeAllConnections();
  }

  async #serve(incoming, response) {
    const api = { "/v1/messages": messages, "/v1/responses": responses }[incoming.url.split("?")[0]];
    const body = api && (await json(incoming).catch(() => undefined));
    if (!body) return response.writeHead(404).end();
    const request = { ...api.read(body), body, headers: incoming.headers };
    // Titles and the like are asked for with no tools.
    if (request.tools.length > 0) this.requests.push(request);
    const call = request.tools.length > 0 ? await this.#nextCall(request) : undefined;
    const tool = call && request.tools.find(({ name }) => name === call.tool || name?.endsWith(`__${call.tool}`));
    const events = api.answer(`id_${++this.#ids}`, { text: call ? `no ${call.tool}` : "ok", tool, input: call?.input });
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
  }

  #nextCall(request) {
    const [, steps] = [...this.#scripts].find(([word, steps]) => steps.length > 0 && count(request, word) > 0) ?? [];
    return steps?.shift()(request);
  }
}

/** How often `word` was said to the model in the conversation of `request`. */
export function count(request, word) {
  const said = request?.turns.filter(({ role }) => role !== "assistant").map(({ text }) => text) ?? [];
  return said.join("\n").split(word).length - 1;
}
