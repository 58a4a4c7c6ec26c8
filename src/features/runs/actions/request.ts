import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { messageOf, RigError, systemCode } from "../../../api/errors.js";
import { LIMITS } from "../../../api/limits.js";
import { parseData, stepFailure } from "../../../api/runs.js";
import { isObject } from "../../../base/json.js";
import { VERSION } from "../../../base/version.js";
import { filled, mapOf, text } from "../../../platform/files/schema.js";
import { asText } from "../../../platform/templates/pieces.js";
import { buildUrl, parseUrl } from "../../../platform/templates/url.js";
import type { Attempt, Start, StepCheck } from "../action.js";
import { outputTooLarge } from "../output.js";
import { openRequest } from "./proxy.js";

export interface Request {
  method: string;
  url: URL;
  /** By lower-case name. */
  headers: Record<string, string>;
  body?: string | undefined;
}

export interface Reply {
  status: number;
  ok: boolean;
  headers: IncomingHttpHeaders;
  text: string;
}

const MOST_REDIRECTS = 10;
const UNITS_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** A URL without the parts that most often hold a secret. */
export function describeRequest({ method, url }: Request): string {
  return `${method} ${url.origin}${url.pathname}`;
}

/** Not `fetch`, which gives up after five minutes, refuses some ports and passwords, and repeats headers to any host. */
async function exchange({ method, url, headers, body }: Request, { signal, env }: Attempt): Promise<Reply> {
  const options = { method, signal, headers: { "user-agent": `rigmesh/${VERSION}`, ...headers } };
  const request = await openRequest(url, env, options);
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    // As bytes, or Node would write the headers in the body's encoding.
    request
      .on("response", resolve)
      .on("error", reject)
      .end(body === undefined ? undefined : Buffer.from(body));
  });
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response) {
    bytes += chunk.length;
    if (bytes > LIMITS.outputBytes) throw outputTooLarge();
    chunks.push(chunk);
  }
  const { statusCode: status = 0 } = response;
  const text = new TextDecoder().decode(Buffer.concat(chunks));
  return { status, ok: status >= 200 && status < 300, headers: response.headers, text };
}

/** The request that a redirect asks for. A POST is never turned into a GET unasked, or sent to another origin. */
function redirected(request: Request, { status, headers: { location } }: Reply): Request | undefined {
  if (!location || ![301, 302, 303, 307, 308].includes(status)) return undefined;
  const url = parseUrl(new URL(location, request.url).href);
  const sameOrigin = url.origin === request.url.origin;
  const headers = sameOrigin ? request.headers : {};
  if (request.method === "GET" || status === 303) return { method: "GET", url, headers };
  return status >= 307 && sameOrigin ? { ...request, url } : undefined;
}

/** Resolves to whatever the server answers. */
export async function send(call: Attempt, first: Request): Promise<Reply> {
  let request = first;
  try {
    for (let redirects = 0; ; redirects++) {
      const reply = await exchange(request, call);
      const next = redirects < MOST_REDIRECTS && redirected(request, reply);
      if (!next) return reply;
      request = next;
    }
  } catch (error) {
    if (error instanceof RigError) throw error;
    const why = messageOf(error) || systemCode(error);
    throw stepFailure(`${describeRequest(request)} failed (${why}).`, "Check the address, and that its server is up.");
  }
}

/** Seconds, a Unix time, an HTTP or ISO date, or a duration such as `6m0s`. */
function waitOf(value: string): number {
  if (/^\d+(\.\d+)?$/.test(value)) {
    const number = Number(value);
    return number < 1e9 ? number * 1000 : (number < 1e12 ? number * 1000 : number) - Date.now();
  }
  const parts = /^([\d.]+(ms|s|m|h))+$/.test(value) ? [...value.matchAll(/([\d.]+)(ms|s|m|h)/g)] : undefined;
  return (
    parts?.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNITS_MS[unit] ?? 0), 0) ??
    Date.parse(value) - Date.now()
  );
}

/** How long the server asks to be left alone. Many send reset times with every answer, so only a spent limit counts. */
export function retryAfterMs({ status, headers }: Reply): number | undefined {
  const resets = Object.keys(headers).filter((name) => {
    if (!/^(x-)?rate-?limit-reset/.test(name)) return false;
    const remaining = headers[name.replace("reset", "remaining")];
    return remaining === "0" || (status === 429 && remaining === undefined);
  });
  const waits = (headers["retry-after"] ? ["retry-after"] : resets).map((name) => waitOf(String(headers[name])));
  return waits.some(Number.isFinite) ? Math.max(0, ...waits.filter(Number.isFinite)) : undefined;
}

export function refusal(call: Attempt, request: Request, reply: Reply): RigError {
  const said = call
    .mask(reply.headers.location ?? reply.text)
    .trim()
    .slice(0, 500);
  return stepFailure(
    `${describeRequest(request)} answered ${reply.status}${said ? `: ${said}` : "."}`,
    "Correct the request or wait for the server, then resume the run.",
    { retryAfterMs: retryAfterMs(reply) },
  );
}

/** The body, parsed if it is JSON. Plain text such as `42` stays text unless the server calls it JSON. */
export function bodyOf({ text, headers }: Reply): unknown {
  if (!/json/i.test(headers["content-type"] ?? "") && !/^\s*[[{]/.test(text)) return text;
  try {
    return parseData(text);
  } catch {
    return text;
  }
}

export const HTTP_KEYS = {
  url: filled("An address that starts with http:// or https://."),
  headers: {
    ...mapOf("HTTP headers, by name.", text("The header's value.")),
    propertyNames: { pattern: "^[\\w!#$%&'*+.^`|~-]+$", description: "A header's name, such as X-Request-Id." },
  },
};

export function checkUrl({ config, error }: Pick<StepCheck, "config" | "error">): void {
  if (/^\s*(https?:\/\/|[a-z]*\{[{%])/i.test(asText(config.url))) return;
  error(["url"], "This is not an HTTP address.", "Start it with http:// or https://.");
}

/** The request of a step with `url` and `headers`. */
export function requestOf(call: Start, method: string): Request {
  const headers: Record<string, string> = { "idempotency-key": call.key };
  for (const [name, value] of Object.entries(isObject(call.config.headers) ? call.config.headers : {})) {
    // A token that a command printed ends in a newline.
    const line = asText(value).trim();
    if (/[^\t -~\u0080-\uffff]/.test(line)) {
      const message = `The value of the header ${name} holds a line break or another control character.`;
      throw stepFailure(message, "Send such text in the body.", { final: true });
    }
    headers[name.toLowerCase()] = Buffer.from(line).toString("latin1");
  }
  return { method, url: buildUrl(call.pieces("url")), headers };
}

/** The body of a 2xx answer. */
export async function fetchBody(call: Attempt, request: Request): Promise<unknown> {
  const reply = await send(call, request);
  if (!reply.ok) throw refusal(call, request, reply);
  return bodyOf(reply);
}
