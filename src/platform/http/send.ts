import { HttpClient } from "./client.js";
import { type ReadOptions, readText } from "./decode.js";
import { badReply, type Reply, type ReplyHead, type Request, type StreamedReply } from "./message.js";
import type { Network } from "./network.js";

export interface SendOptions {
  network: Network;
  /** The deadline, which every request needs. */
  signal: AbortSignal;
}

const MOST_REDIRECTS = 10;

/** The request that a redirect asks for. A POST is never turned into a GET unasked, and another origin gets no header or body. */
function redirected({ request, status, headers: { location } }: ReplyHead): Request | undefined {
  if (!location || ![301, 302, 303, 307, 308].includes(status)) return undefined;
  const url = URL.canParse(location, request.url.href) ? new URL(location, request.url) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) return undefined;
  const sameOrigin = url.origin === request.url.origin;
  if (sameOrigin) Object.assign(url, { username: request.url.username, password: request.url.password });
  if (request.method === "GET" || status === 303)
    return { ...request, method: "GET", url, body: undefined, headers: sameOrigin ? request.headers : {} };
  return status >= 307 && sameOrigin ? { ...request, url } : undefined;
}

/**
 * Follows redirects, and gives the last answer to `read`, whatever its status. It has connections of its own, which end
 * with `read`: on a reused one, a failure does not say whether the request was seen.
 */
export async function withReply<T>(
  request: Request,
  { network, signal }: SendOptions,
  read: (reply: StreamedReply) => T | Promise<T>,
): Promise<T> {
  const client = new HttpClient(network);
  try {
    for (let next = request, redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
      const reply = await client.open(next, signal);
      const asked = redirected(reply);
      if (!asked) return await read(reply);
      reply.discard();
      next = asked;
    }
    throw badReply(request, `redirects more than ${MOST_REDIRECTS} times`, "Check the address.");
  } finally {
    client.close();
  }
}

/** The status of a refusal matters more than its body, so one that cannot be read is empty. */
export function replyText(reply: StreamedReply, options: ReadOptions): Promise<string> {
  const text = readText(reply, options);
  return reply.ok ? text : text.catch(() => "");
}

/** One request and its whole answer as text, whatever its status. */
export function send(request: Request, options: SendOptions & ReadOptions): Promise<Reply> {
  return withReply(request, options, async (reply) => {
    const { request, status, ok, headers } = reply;
    return { request, status, ok, headers, text: await replyText(reply, options) };
  });
}
