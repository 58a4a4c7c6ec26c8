import { setTimeout as sleep } from "node:timers/promises";
import type { StreamableHTTPClientTransport, Transport } from "@modelcontextprotocol/client";
import { RigError } from "../../api/errors.js";
import { LIMITS } from "../../api/limits.js";
import { quoteLongNumbers, unquoteLongNumbers } from "../../base/json.js";
import { HttpClient } from "../http/client.js";
import { mediaType, streamText } from "../http/decode.js";
import type { StreamedReply } from "../http/message.js";
import { replyText } from "../http/send.js";
import { type Channel, type ChannelEvents, checkMessage, GRACE_MS, incoming, messageTooLarge } from "./channel.js";
import { loadSdk } from "./sdk.js";
import type { HttpServer } from "./server.js";

const WITHOUT_BODY = [204, 205, 304];
const END_OF_EVENT = /\n\r?\n|\r\r/g;
const DATA_LINE = /(?<=^|[\r\n])data:[^\r\n]*/g;

/** Passes on whole server-sent events. The limit is on each one, as a stream may carry any number. */
export async function* wholeEvents(chunks: AsyncIterable<string>): AsyncIterable<string> {
  let held = "";
  let heldBytes = 0;
  let tail = "";
  for await (const chunk of chunks) {
    const last = [...(tail + chunk).matchAll(END_OF_EVENT)].at(-1);
    const end = last ? last.index + last[0].length - tail.length : 0;
    tail = (tail + chunk).slice(-2);
    if (end > 0) {
      const events = held + chunk.slice(0, end);
      checkMessage(events.match(DATA_LINE)?.join("") ?? "");
      yield events.replace(DATA_LINE, quoteLongNumbers);
      held = "";
      heldBytes = 0;
    }
    held += chunk.slice(end);
    heldBytes += Buffer.byteLength(chunk.slice(end));
    if (heldBytes > LIMITS.outputJsonBytes) throw messageTooLarge();
  }
}

/** The SDK tries to resume a stream that broke, which cannot help if the answer itself is at fault. */
function eventStream(reply: StreamedReply, { lost }: ChannelEvents): ReadableStream<Uint8Array> {
  const events = wholeEvents(streamText(reply))[Symbol.asyncIterator]();
  return new ReadableStream({
    pull: async (stream) => {
      const { done, value } = await events.next().catch((error: unknown) => {
        if (error instanceof RigError && error.fields.final) lost(error);
        throw error;
      });
      if (done) stream.close();
      else stream.enqueue(Buffer.from(value));
    },
    cancel: reply.discard,
  });
}

/** What the SDK needs of `fetch`. */
async function fetchWith(http: HttpClient, events: ChannelEvents, url: URL, init: RequestInit): Promise<Response> {
  const request = {
    method: init.method ?? "GET",
    url,
    hidePath: true,
    headers: Object.fromEntries(new Headers(init.headers)),
    body: typeof init.body === "string" ? unquoteLongNumbers(init.body) : undefined,
  };
  const reply = await http.open(request, init.signal ?? undefined);
  const { status, headers } = reply;
  const head = { status, headers };
  if (status === 200 && mediaType(reply) === "text/event-stream") return new Response(eventStream(reply, events), head);
  const text = await replyText(reply, { maxBytes: LIMITS.outputJsonBytes });
  return new Response(WITHOUT_BODY.includes(status) ? null : reply.ok ? incoming(text) : text, head);
}

/** The SDK leaves a request waiting when its stream has ended for good. It does fail one whose `send` rejects. */
function failUnanswered(transport: Transport): void {
  const send = transport.send.bind(transport);
  transport.send = (message, options) => {
    if (!("method" in message && "id" in message)) return send(message, options);
    return new Promise((_resolve, reject) => {
      const ended = new RigError("http_failed", "Its stream ended before the answer.", "Check the server.");
      // The stream of an answered request ends too, and its answer has to be taken first.
      send(message, { ...options, onRequestStreamEnd: () => setImmediate(reject, ended) }).catch(reject);
    });
  };
}

/** Streamable HTTP. The SDK follows a redirect only within the origin, so the headers reach nobody else. */
export function httpChannel({ url, headers, network }: HttpServer, events: ChannelEvents): Channel {
  const http = new HttpClient(network);
  let transport: StreamableHTTPClientTransport | undefined;
  return {
    newTransport: () => {
      transport = new (loadSdk().StreamableHTTPClientTransport)(url, {
        requestInit: { headers },
        fetch: (target, init = {}) => fetchWith(http, events, new URL(target), init),
      });
      failUnanswered(transport);
      return transport;
    },
    end: async (graceful) => {
      // Closing aborts whatever is still being sent, such as the notice that a call was canceled.
      const terminated = transport?.terminateSession().catch(() => {});
      await Promise.race([terminated, sleep(graceful ? GRACE_MS : GRACE_MS / 5)]);
      await transport?.close();
      http.close();
    },
  };
}
