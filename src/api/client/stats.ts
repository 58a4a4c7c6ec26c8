import { type Backlog, Figures, type HostStats } from "../gen/rigmesh/v1/tasks.js";

export interface Rates {
  /** Succeeded or failed. What was canceled or passed over is in no figure. */
  finished: number;
  failed: number;
  per_minute: number;
  /** From 0 to 1. */
  failure_rate: number;
  retries: number;
  mean_ms: number | null;
}

/** A percentile is one host's: those of several cannot be added up. */
type HostRates = Rates & { host: string; p95_ms: number | null };

export interface Stats {
  hosts: string[];
  window_ms: number;
  /** Runs. */
  tasks: Rates;
  items: Rates;
  steps: Array<HostRates & { workflow: string; step: string; open: number }>;
  destinations: Array<HostRates & { destination: string }>;
  backlog: Record<
    "runs_running" | "runs_waiting" | "steps_ready" | "items_pending" | "items_in_progress" | "items_blocked",
    number
  >;
  /** A host had over 1,000 steps or destinations, and gave those that took the most time. */
  more: boolean;
}

function sum<T>(values: T[], of: (value: T) => number): number {
  return values.reduce((total, value) => total + of(value), 0);
}

function ratesOf(given: Array<Figures | undefined>, windowMs: number): Rates {
  const all = given.map((figures) => Figures.fromPartial(figures ?? {}));
  const finished = sum(all, (each) => each.finished);
  const failed = sum(all, (each) => each.failed);
  const timed = sum(all, (each) => (each.meanMs === undefined ? 0 : each.finished));
  return {
    finished,
    failed,
    per_minute: (finished * 60_000) / windowMs,
    failure_rate: finished && failed / finished,
    retries: sum(all, (each) => each.retries),
    mean_ms: timed === 0 ? null : Math.round(sum(all, (each) => (each.meanMs ?? 0) * each.finished) / timed),
  };
}

/** Adds up the totals of several hosts, and lists their steps and destinations side by side. */
export function joinStats(hosts: HostStats[], windowMs: number): Stats {
  const rates = (host: string, figures: Figures | undefined): HostRates => ({
    host,
    ...ratesOf([figures], windowMs),
    p95_ms: figures?.p95Ms ?? null,
  });
  const total = (key: "runs" | "items"): Rates =>
    ratesOf(
      hosts.map((host) => host[key]),
      windowMs,
    );
  const waiting = (key: keyof Backlog): number => sum(hosts, ({ backlog }) => backlog?.[key] ?? 0);
  return {
    hosts: hosts.map(({ host }) => host),
    window_ms: windowMs,
    tasks: total("runs"),
    items: total("items"),
    steps: hosts.flatMap(({ host, steps }) =>
      steps.map(({ figures, ...step }) => ({ ...step, ...rates(host, figures) })),
    ),
    destinations: hosts.flatMap(({ host, destinations }) =>
      destinations.map(({ destination, figures }) => ({ destination, ...rates(host, figures) })),
    ),
    backlog: {
      runs_running: waiting("runsRunning"),
      runs_waiting: waiting("runsWaiting"),
      steps_ready: waiting("stepsReady"),
      items_pending: waiting("itemsPending"),
      items_in_progress: waiting("itemsInProgress"),
      items_blocked: waiting("itemsBlocked"),
    },
    more: hosts.some(({ more }) => more),
  };
}
