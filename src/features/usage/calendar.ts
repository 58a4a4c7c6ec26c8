// Days and hours are those of the host's time zone, since "today" is a person's.

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;

export function midnightBefore(timeMs: number): number {
  return new Date(timeMs).setHours(0, 0, 0, 0);
}

export function midnightAfter(timeMs: number): number {
  return new Date(timeMs).setHours(24, 0, 0, 0);
}

/** By subtraction, because the hour that a change of clocks repeats has no time of its own to set. */
export function hourBefore(timeMs: number): number {
  const date = new Date(timeMs);
  return timeMs - (date.getMinutes() * 60 + date.getSeconds()) * 1000 - date.getMilliseconds();
}

/** As `2027-01-31`. */
export function dayOf(timeMs: number): string {
  return new Date(timeMs - new Date(timeMs).getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}
