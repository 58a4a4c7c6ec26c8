import type { IncomingMessage } from "node:http";
import { LIMITS } from "../../../api/limits.js";

const WITHOUT_BODY = [204, 205, 304];

/** As `fetch` reports a failure of the network, which is how `failureOf` knows one. */
function networkFailure(cause: unknown): never {
  throw new TypeError("The request failed.", { cause });
}

/** The limit is on one message: a stream of events may carry any number, each ended by an empty line. */
function bodyOf(reply: IncomingMessage, tooLarge: () => void): ReadableStream<Uint8Array> {
  const chunks: AsyncIterator<Buffer> = reply[Symbol.asyncIterator]();
  const events = /text\/event-stream/i.test(reply.headers["content-type"] ?? "");
  let bytes = 0;
  let tail = "";
  return new ReadableStream({
    pull: async (body) => {
      const { done, value } = await chunks.next().catch(networkFailure);
      if (done) return body.close();
      bytes += value.length;
      if (bytes > LIMITS.outputJsonBytes) return tooLarge();
      const seen = events ? tail + value.toString("latin1") : "";
      if (/\n\r?\n|\r\r/.test(seen)) bytes = 0;
      tail = seen.slice(-2);
      body.enqueue(value);
    },
    cancel: () => void reply.destroy(),
  });
}

/** What the SDK needs of `fetch`, whose own gives up on a server that is silent for five minutes. It follows no redirect. */
export async function patientFetch(target: string | URL, init: RequestInit, tooLarge: () => void): Promise<Response> {
  const url = new URL(target);
  const { request } = await (url.protocol === "https:" ? import("node:https") : import("node:http"));
  const { method, signal, body } = init;
  const options = { method, signal: signal ?? undefined, headers: Object.fromEntries(new Headers(init.headers)) };
  const reply = await new Promise<IncomingMessage>((resolve, reject) => {
    request(url, options, resolve)
      .on("error", reject)
      .end(body ? String(body) : undefined);
  }).catch(networkFailure);
  const { statusCode: status = 0, statusMessage: statusText } = reply;
  const headers = Object.entries(reply.headers).map(([name, value]): [string, string] => [name, String(value)]);
  const empty = WITHOUT_BODY.includes(status);
  if (empty) reply.resume();
  return new Response(empty ? null : bodyOf(reply, tooLarge), { status, statusText, headers });
}
