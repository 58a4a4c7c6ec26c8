import { detailOf, type Ending } from "../turns.js";

/** The model's answer to a try that failed. Not every provider of Pi's reports it. */
export interface Refusal {
  status?: number;
  headers?: Record<string, string>;
}

const LIMIT = /usage.?limit|insufficient_quota|quota exceeded|out of budget|credit balance is too low/i;
const CONTEXT_FULL =
  /(prompt|input) (is )?too long|request_too_large|exceeds? .{0,40}context|context.(length|window).exceeded|maximum (context|prompt) length|token count.{0,40}exceeds/i;
const SIGNED_OUT = /^401\b|\(401\)|authentication_error|invalid.api.key|no api key|authentication failed/i;

/** In seconds since 1970, for each window of a subscription that is used up. */
function resetsIn(headers: Record<string, string>, error: string): number[] {
  const anthropic =
    headers["anthropic-ratelimit-unified-status"] === "rejected" && headers["anthropic-ratelimit-unified-reset"];
  const openAi = ["primary", "secondary"].map(
    (window) => Number(headers[`x-codex-${window}-used-percent`]) >= 100 && headers[`x-codex-${window}-reset-at`],
  );
  return [anthropic, ...openAi, /"resets_at":\s*(\d+)/.exec(error)?.[1]].map(Number).filter((seconds) => seconds > 0);
}

/** Pi passes on each provider's own words, so those are all that there is to go by. */
export function failureOf(error: string, { status, headers = {} }: Refusal): Ending {
  const detail = detailOf(error);
  const resets = (status ?? 429) === 429 ? resetsIn(headers, error) : [];
  if (resets.length > 0) return { outcome: "limited", detail, resetsAt: Math.max(...resets) * 1000 };
  if (LIMIT.test(detail)) return { outcome: "limited", detail };
  if (status === 401 || SIGNED_OUT.test(detail)) return { outcome: "signed_out", detail };
  return { outcome: status !== 429 && CONTEXT_FULL.test(detail) ? "context_full" : "failed", detail };
}
