import { sql } from "drizzle-orm";
import type { Figures } from "../../api/gen/rigmesh/v1/tasks.js";

/** What some runs, steps or items came to. Unlike their percentile, these can be added up. */
export interface Totals {
  finished: number;
  failed: number;
  retries: number;
  timesMs: number[];
}

/** Aggregates of a source with the columns `failed`, `attempts` and `ms`. */
export const TOTALS = {
  finished: sql`count(*)`.mapWith(Number),
  failed: sql`count(*) filter (where failed)`.mapWith(Number),
  retries: sql`coalesce(sum(greatest(attempts - 1, 0)), 0)`.mapWith(Number),
  timesMs: sql`coalesce(json_agg(ms) filter (where ms is not null), '[]')::text`.mapWith((json): number[] =>
    JSON.parse(json),
  ),
};

export function addUp(parts: Totals[]): Totals {
  const sum = (key: Exclude<keyof Totals, "timesMs">): number => parts.reduce((total, part) => total + part[key], 0);
  const timesMs = parts.flatMap((part) => part.timesMs);
  return { finished: sum("finished"), failed: sum("failed"), retries: sum("retries"), timesMs };
}

export function totalMs({ timesMs }: Totals): number {
  return timesMs.reduce((total, ms) => total + ms, 0);
}

export function figuresOf(totals: Totals = addUp([])): Figures {
  const { finished, failed, retries, timesMs } = totals;
  if (timesMs.length === 0) return { finished, failed, retries };
  const p95Ms = Float64Array.from(timesMs).sort()[Math.ceil(0.95 * timesMs.length) - 1];
  return { finished, failed, retries, meanMs: Math.round(totalMs(totals) / timesMs.length), p95Ms };
}
