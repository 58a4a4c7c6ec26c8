import { milliseconds } from "../../api/client/duration.js";
import { messageOf } from "../../api/errors.js";
import { BoundedCache } from "../../base/bounded-cache.js";
import { loadCroner } from "./libraries.cjs";

/** When something recurs. A cron line with no zone is in the node's. */
export type Timing = { cron: string; timezone?: string | undefined } | { every: string };

type Cron = InstanceType<ReturnType<typeof loadCroner>["Cron"]>;

const crons = new BoundedCache<string, Cron>(2000);
const zones = new BoundedCache<string, Intl.DateTimeFormat>(100);

/** Given no function to call, it starts no timer of its own. */
function cronOf(line: string, timezone: string | undefined): Cron {
  const key = `${timezone} ${line}`;
  return crons.get(key) ?? crons.set(key, new (loadCroner().Cron)(line, { timezone }));
}

export function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(zones.get(timeZone) ?? zones.set(timeZone, new Intl.DateTimeFormat("en", { timeZone })));
  } catch {
    return false;
  }
}

/** Why this is no cron line, if it is not. */
export function cronFault(line: string, timezone: string | undefined): string | undefined {
  // The library would take it for a date.
  if (line.includes(":")) return "it has a colon";
  try {
    return cronOf(line, timezone).nextRun(new Date(0)) ? undefined : "no such day ever comes";
  } catch (error) {
    return messageOf(error).replace(/^Cron\w+: |\.$/g, "");
  }
}

/** The length of an interval, or null for a cron line. */
export function intervalMs(timing: Timing): number | null {
  return "every" in timing ? milliseconds(timing.every, "duration") : null;
}

/** The first due time after `now`, or null if none is left. An interval keeps in step with `earlierDue`. */
export function nextDue(timing: Timing, now: number, earlierDue = now): number | null {
  if ("cron" in timing) return cronOf(timing.cron, timing.timezone).nextRun(new Date(now))?.getTime() ?? null;
  const everyMs = milliseconds(timing.every, "duration");
  return earlierDue + (Math.floor((now - earlierDue) / everyMs) + 1) * everyMs;
}

/** `first` and the due times after it, `count` in all. */
export function dueTimes(timing: Timing, first: number | null, count: number): number[] {
  if (first === null) return [];
  return count === 1 ? [first] : [first, ...dueTimes(timing, nextDue(timing, first), count - 1)];
}

export function describeTiming(timing: Timing): string {
  return "every" in timing ? `every ${timing.every}` : [timing.cron, timing.timezone].filter(Boolean).join(" ");
}
