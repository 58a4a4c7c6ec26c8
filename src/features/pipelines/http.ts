import { appendFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../api/errors.js";
import { stepFailure } from "../../api/runs.js";
import { mapText } from "../../base/masker.js";
import { asText } from "../../platform/templates/pieces.js";
import { buildUrl } from "../../platform/templates/url.js";
import type { Attempt, CallAction, Start } from "../runs/action.js";
import { describeRequest, fetchBody, type Request, requestOf, send } from "../runs/actions/request.js";
import { prepareFiles } from "./workspace.js";

const LONGEST_PAUSE_MS = 1000;
/** A server that is starting may accept a connection and never answer it. */
const PROBE_MS = 5000;

/** Resolves once the health check answers 200. The agent's headers go to it only if it is on the same server. */
async function untilHealthy(call: Start & Attempt, main: Request): Promise<void> {
  const url = buildUrl(call.pieces("health_url"));
  const { "idempotency-key": _key, ...headers } = main.headers;
  const request = { method: "GET", url, headers: url.origin === main.url.origin ? headers : {} };
  const seconds = Number(call.config.health_timeout_sec);
  const deadline = Date.now() + seconds * 1000;
  const left = (): number => Math.max(Math.ceil(deadline - Date.now()), 0);
  let last: string | undefined;
  for (let pauseMs = 50; left() > 0; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
    const impatience = new AbortController();
    const timer = setTimeout(() => impatience.abort(), Math.min(left(), PROBE_MS));
    try {
      const { status } = await send({ ...call, signal: AbortSignal.any([call.signal, impatience.signal]) }, request);
      if (status === 200) return;
      last = `${describeRequest(request)} answered ${status}.`;
    } catch (error) {
      if (!impatience.signal.aborted) last = messageOf(error);
    } finally {
      clearTimeout(timer);
    }
    await sleep(Math.min(pauseMs, left()), 0, { signal: call.signal });
  }
  throw stepFailure(
    `The health check did not give 200 within ${seconds} s: ${last ?? `${describeRequest(request)} did not answer.`}`,
    "Start the service, or raise `health_check.timeout_sec`.",
  );
}

export const httpAgent: CallAction = {
  takesInput: true,
  async run(call) {
    const { output, log } = prepareFiles(call);
    const note = (line: string): void => {
      call.log("info", line);
      appendFileSync(log, `${call.mask(line)}\n`);
    };
    try {
      const request = requestOf(call, asText(call.config.method));
      if (call.config.health_url !== undefined) await untilHealthy(call, request);
      if (request.method !== "GET") {
        request.body = JSON.stringify(call.input);
        request.headers["content-type"] ??= "application/json";
        // Node frames no body of a DELETE by itself.
        if (request.method === "DELETE") request.headers["content-length"] = String(Buffer.byteLength(request.body));
      }
      note(describeRequest(request));
      const reply = await fetchBody(call, request);
      writeFileSync(output, JSON.stringify(mapText(reply, call.mask)));
      note(`The reply is in ${output}.`);
      return reply;
    } catch (error) {
      note(messageOf(call.signal.reason ?? error));
      throw error;
    }
  },
};
