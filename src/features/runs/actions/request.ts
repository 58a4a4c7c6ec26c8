import { parseUserJson } from "../../../api/data.js";
import { attempt, RigError } from "../../../api/errors.js";
import { LIMITS } from "../../../api/limits.js";
import { stepFailure } from "../../../api/runs.js";
import { isObject } from "../../../base/json.js";
import { filled, mapOf, text } from "../../../platform/files/schema.js";
import { mediaType } from "../../../platform/http/decode.js";
import { describeRequest, type Reply, type Request } from "../../../platform/http/message.js";
import { NETWORK_VARIABLES, type Network, networkOf } from "../../../platform/http/network.js";
import { retryAfterMs } from "../../../platform/http/retry-after.js";
import { send } from "../../../platform/http/send.js";
import { asText } from "../../../platform/templates/pieces.js";
import { buildUrl } from "../../../platform/templates/url.js";
import type { Attempt, Start, StepCheck } from "../action.js";

export function networkFor({ env, run }: Attempt): Network {
  return networkOf(env, run.plan.folders);
}

/** Sends a step's request as its caller's shell would, and resolves to whatever the server answers. */
export async function sendFor(call: Attempt, request: Request): Promise<Reply> {
  try {
    return await send(request, {
      network: networkFor(call),
      signal: call.signal,
      maxBytes: LIMITS.outputBytes,
      reserve: call.reserve,
    });
  } catch (error) {
    if (!(error instanceof RigError) || error.code !== "http_failed") throw error;
    throw stepFailure(error.message, error.hint, { final: error.fields.final === true });
  }
}

export function refusal(call: Attempt, reply: Reply): RigError {
  const said = call
    .mask(reply.headers.location ?? reply.text)
    .trim()
    .slice(0, 500);
  return stepFailure(
    `${describeRequest(reply.request)} answered ${reply.status}${said ? `: ${said}` : "."}`,
    "Correct the request or wait for the server, then resume the run.",
    { retryAfterMs: retryAfterMs(reply, call.clock) },
  );
}

function isJsonLines(text: string): boolean {
  const parses = (line: string): boolean => !(attempt(() => parseUserJson("line", line)) instanceof RigError);
  return text.split("\n").every((line) => line.trim() === "" || parses(line));
}

/** The body, parsed if it is JSON. Plain text such as `42` stays text unless the server calls it JSON. */
export function bodyOf(reply: Reply): unknown {
  const { text } = reply;
  const type = mediaType(reply);
  const structured = /^\s*[[{]/.test(text);
  if (!structured && !type.includes("json")) return text;
  const parsed = attempt(() => parseUserJson(`answer to ${describeRequest(reply.request)}`, text));
  if (!(parsed instanceof RigError)) return parsed;
  if (parsed.code === "limit_exceeded") {
    throw new RigError(parsed.code, parsed.message, parsed.hint, { ...parsed.fields, final: true });
  }
  // Servers also call a bare `ok`, or one value a line, JSON. What starts as JSON and is neither has lost its end.
  if (!structured || !type.endsWith("json") || isJsonLines(text)) return text;
  const message = `The answer to ${describeRequest(reply.request)} is cut short, or is not the JSON that it claims to be.`;
  throw stepFailure(message, "Try again, or check its server.");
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

export function checkHttpStep(step: StepCheck): void {
  checkUrl(step);
  step.reads(NETWORK_VARIABLES);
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
  const reply = await sendFor(call, request);
  if (!reply.ok) throw refusal(call, reply);
  return bodyOf(reply);
}
