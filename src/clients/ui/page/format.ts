const UNITS: Array<[name: string, ms: number]> = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
];

export function age(ms: number): string {
  const [name, unit] = UNITS.find(([, unit]) => ms >= unit) ?? ["s", 1000];
  return `${Math.max(Math.floor(ms / unit), 0)} ${name}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const [, unit = 0] = UNITS.find(([, unit]) => ms >= unit) ?? [];
  return `${age(ms)} ${age(ms % unit)}`;
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

export function bytes(count: number): string {
  if (count < 1024) return plural(count, "byte");
  return count < 2 ** 20 ? `${(count / 1024).toFixed(1)} KiB` : `${(count / 2 ** 20).toFixed(1)} MiB`;
}

const TONES: Record<string, string[]> = {
  good: ["up", "idle", "delivered", "done", "succeeded", "landed", "active"],
  busy: ["working", "in-progress", "running", "starting", "retrying", "sending", "fetching", "checking", "pushing"],
  warn: [
    "needs_input",
    "blocked",
    "waiting",
    "held",
    "queued",
    "unconfirmed",
    "urgent",
    "overdue",
    "approving",
    "paused",
  ],
  bad: ["down", "exited", "failed", "denied", "critical", "stuck", "returned"],
  moved: ["handed-off"],
};

/** The class that colours a state. */
export function tone(state: string): string {
  return Object.keys(TONES).find((name) => TONES[name]?.includes(state)) ?? "plain";
}

/** A seat that only runs is not known to be busy, as a step that runs is. */
export function seatState(state: string): string {
  return state === "running" ? "up" : state;
}

export function words(state: string): string {
  return state.replace(/[_-]/g, " ");
}
