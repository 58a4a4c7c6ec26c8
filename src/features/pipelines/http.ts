import { appendFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../api/errors.js";
import { stepFailure } from "../../api/runs.js";
import { backoffMs } from "../../base/backoff.js";
import { stringifyJson } from "../../base/json.js";
import { describeRequest, type Request } from "../../platform/http/message.js";
import { withReply } from "../../platform/http/send.js";
import { withUmask } from "../../platform/process/umask.js";
import { asText } from "../../platform/templates/pieces.js";
import { buildUrl } from "../../platform/templates/url.js";
import type { Attempt, CallAction, Start } from "../runs/action.js";
import { fetchBody, networkFor, requestOf } from "../runs/actions/request.js";
import { prepareFiles } from "./workspace.js";

const BETWEEN_PROBES = { firstMs: 50, maxMs: 1000 };
/** A server that is starting may accept a connection and never answer it. */
const PROBE_MS = 5000;

/** Resolves once the health check answers 200. The agent's headers go to it only if it is on the same server. */
async function untilHealthy(call: Start & Attempt, main: Request): Promise<void> {
  const url = buildUrl(call.pieces("health_url"));
  const { "idempotency-key": _key, ...headers } = main.headers;
  const request = { method: "GET", url, headers: url.origin === main.url.origin ? headers : {} };
  const network = networkFor(call);
  const seconds = Number(call.config.health_timeout_sec);
  const deadline = performance.now() + seconds * 1000;
  const left = (): number => Math.max(Math.ceil(deadline - performance.now()), 0);
  let last: string | undefined;
  for (let probes = 1; left() > 0; probes++) {
    // On Node 20 an `AbortSignal.timeout` that only `any` refers to can be collected before it fires.
    const probe = new AbortController();
    const timer = setTimeout(() => probe.abort(), Math.min(left(), PROBE_MS));
    try {
      const signal = AbortSignal.any([call.signal, probe.signal]);
      const status = await withReply(request, { network, signal }, (reply) => reply.status);
      if (status === 200) return;
      last = `${describeRequest(request)} answered ${status}.`;
    } catch (error) {
      if (!probe.signal.aborted) last = messageOf(error);
    } finally {
      clearTimeout(timer);
    }
    await sleep(Math.min(backoffMs(BETWEEN_PROBES, probes), left()), 0, { signal: call.signal });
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
      withUmask(call.env, () => appendFileSync(log, `${call.mask(line)}\n`));
    };
    try {
      const request = requestOf(call, asText(call.config.method));
      if (call.config.health_url !== undefined) await untilHealthy(call, request);
      if (request.method !== "GET") {
        request.body = stringifyJson(call.input);
        request.headers["content-type"] ??= "application/json";
      }
      note(describeRequest(request));
      const reply = await fetchBody(call, request);
      withUmask(call.env, () => writeFileSync(output, stringifyJson(reply)));
      note(`The reply is in ${output}.`);
      return reply;
    } catch (error) {
      note(messageOf(call.signal.reason ?? error));
      throw error;
    }
  },
};
