import { existsSync } from "node:fs";
import { RigError } from "../../api/errors.js";
import { MIB } from "../../api/limits.js";
import type { Clock } from "../../base/clock.js";
import { MASK, Masker } from "../../base/masker.js";
import { maskWrittenSecrets } from "../../base/written-secrets.js";
import { describeRequest, type Request, type StreamedReply } from "../../platform/http/message.js";
import { retryAfterMs } from "../../platform/http/retry-after.js";
import { replyText, withReply } from "../../platform/http/send.js";
import { runProcess } from "../../platform/process/run.js";
import { type CommandDestination, type Destination, secretsOf, type UrlDestination, urlsOf } from "./destination.js";
import { FORMATS } from "./formats.js";
import { brief, type Notice, shorten } from "./notice.js";
import { replyUrl } from "./ntfy.js";

const REQUEST_MS = 15_000;
const COMMAND_MS = 30_000;
const QUOTED_LENGTH = 200;
const TOO_LARGE = 413;

export interface Sending {
  clock: Clock;
  signal: AbortSignal;
}

/** What a server or a command said, which often repeats the address. */
function quote(text: string, destination: Destination): string {
  const paths = urlsOf(destination).flatMap(({ pathname, search }) => [pathname, search].filter((part) => part[1]));
  const pathless = paths.reduce((rest, path) => rest.replaceAll(path, MASK), text);
  const masked = new Masker(secretsOf(destination)).text(pathless);
  const line = shorten(maskWrittenSecrets(masked).replace(/\s+/g, " ").trim(), QUOTED_LENGTH);
  return line ? `: ${line}` : ".";
}

/** Its fields are the `status`, and `retryAfterMs` if the server asks to be left alone. */
export async function refusalOf(reply: StreamedReply, destination: UrlDestination, clock: Clock): Promise<RigError> {
  const { request, status } = reply;
  const said = quote(await replyText(reply, { maxBytes: MIB }), destination);
  const hint = status === 429 || status >= 500 ? "Try again later." : "Check the notifier's URL and format.";
  const fields = { status, retryAfterMs: retryAfterMs(reply, clock) };
  return new RigError("http_failed", `${describeRequest(request)} was answered with ${status}${said}`, hint, fields);
}

async function post(sent: Omit<Request, "method">, destination: UrlDestination, sending: Sending): Promise<void> {
  const request = { ...sent, method: "POST", hidePath: true };
  const stop = new AbortController();
  const late = new RigError("timeout", `${describeRequest(request)} got no answer in time.`, "Check its server.");
  const timeout = setTimeout(() => stop.abort(late), REQUEST_MS);
  const abort = (): void => stop.abort(sending.signal.reason);
  sending.signal.throwIfAborted();
  sending.signal.addEventListener("abort", abort);
  try {
    await withReply(request, { network: destination.network, signal: stop.signal }, async (reply) => {
      if (!reply.ok) throw await refusalOf(reply, destination, sending.clock);
    });
  } finally {
    clearTimeout(timeout);
    sending.signal.removeEventListener("abort", abort);
  }
}

async function run(destination: CommandDestination, notice: Notice, { signal }: Sending): Promise<void> {
  const { command, directory, env } = destination;
  const { code, stderr } = await runProcess(["/bin/sh", "-c", command], {
    // The folder from which a notifier was added often does not last as long as the notifier.
    cwd: existsSync(directory) ? directory : "/",
    ...{ env, signal, input: `${JSON.stringify(notice)}\n`, timeoutMs: COMMAND_MS, maxBytes: 16 * MIB },
  });
  if (code === 0) return;
  const ending = code === null ? "was ended by a signal" : `exited with ${code}`;
  const hint = "Run it by hand, with a line of JSON on its stdin.";
  throw new RigError("command_failed", `The command ${ending}${quote(stderr, destination)}`, hint, { status: code });
}

/** Sends one notice. No failure names the URL's path or the command. */
export async function deliver(to: Destination, notice: Notice, answerable: boolean, sending: Sending): Promise<void> {
  if (to.format === "exec") return run(to, notice, sending);
  const send = (sent: Notice): Promise<void> => {
    const { url, json } = FORMATS[to.format](sent, to, answerable);
    const headers = { "content-type": "application/json", "idempotency-key": sent.id };
    return post({ url, headers, body: JSON.stringify(json) }, to, sending);
  };
  await send(notice).catch((error) => {
    if (to.format !== "json" || RigError.from(error).fields.status !== TOO_LARGE) throw error;
    return send({ ...brief(notice), alerts: undefined });
  });
}

/** Posts to the reply topic as a button does, with no password. */
export async function checkReplyTopic(destination: UrlDestination, sending: Sending): Promise<void> {
  await post({ url: replyUrl(destination), headers: { cache: "no" }, body: "test" }, destination, sending).catch(
    (error) => {
      const { code, message } = RigError.from(error);
      const hint = "On the server, run `ntfy access everyone TOPIC-answers write-only` with your topic.";
      throw new RigError(code, `The test was sent, but buttons will not work. ${message}`, hint);
    },
  );
}
