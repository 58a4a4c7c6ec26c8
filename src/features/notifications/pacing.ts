/** More alerts than this at once are a burst. Those that were sent lately count while they are open. */
export const MOST_SINGLY = 5;
export const LATELY_MS = 60_000;
/** Alerts that fall due this soon after the first count towards a burst too. */
const AHEAD_MS = 10_000;
/** A burst is over once no alert has joined it for this long. */
const QUIET_MS = 2000;
const LONGEST_HOLD_MS = 30_000;
const BETWEEN_SUMMARIES_MS = 10_000;

/**
 * When to send next, and whether all that is due by then goes as one summary. `dueTimes` are those of the waiting
 * alerts, earliest first, and `sentTimes` those of the open ones that were sent lately, latest first.
 */
export function nextSend(dueTimes: number[], sentTimes: number[], now: number): { at: number; burst: boolean } {
  const [first = Number.POSITIVE_INFINITY] = dueTimes;
  const near = dueTimes.filter((dueAt) => dueAt <= Math.max(first, now) + AHEAD_MS);
  if (first > now || near.length + sentTimes.length <= MOST_SINGLY) return { at: first, burst: false };
  const over = Math.min((near.at(-1) ?? first) + QUIET_MS, first + LONGEST_HOLD_MS);
  const rested = sentTimes.length > MOST_SINGLY ? (sentTimes[0] ?? 0) + BETWEEN_SUMMARIES_MS : 0;
  return { at: Math.max(over, rested), burst: true };
}
