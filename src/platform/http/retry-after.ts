import type { Clock } from "../../base/clock.js";
import type { ReplyHead } from "./message.js";

const UNITS_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** Seconds, a Unix time, an HTTP or ISO date, or a duration such as `6m0s`. */
function waitOf(value: string, now: number): number {
  if (/^\d+(\.\d+)?$/.test(value)) {
    const number = Number(value);
    return number < 1e9 ? number * 1000 : (number < 1e12 ? number * 1000 : number) - now;
  }
  if (!/^([\d.]+(ms|s|m|h))+$/.test(value)) return Date.parse(value) - now;
  const parts = [...value.matchAll(/([\d.]+)(ms|s|m|h)/g)];
  return parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNITS_MS[unit] ?? 0), 0);
}

/** How long the server asks to be left alone. Many send reset times with every answer, so only a spent limit counts. */
export function retryAfterMs({ status, headers }: ReplyHead, clock: Clock): number | undefined {
  const resets = Object.keys(headers).filter((name) => {
    if (!/^(x-)?rate-?limit-reset/.test(name)) return false;
    const remaining = headers[name.replace("reset", "remaining")];
    return remaining === "0" || (status === 429 && remaining === undefined);
  });
  // A time that the server names is by its own clock.
  const now = Date.parse(headers.date ?? "") || clock.now();
  const waits = (headers["retry-after"] ? ["retry-after"] : resets)
    .map((name) => waitOf(headers[name] ?? "", now))
    .filter(Number.isFinite);
  return waits.length > 0 ? Math.max(0, ...waits) : undefined;
}
