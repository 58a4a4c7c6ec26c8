import { sql } from "drizzle-orm";
import type { Figures } from "../../api/gen/rigmesh/v1/tasks.js";

/** What some runs, steps or items came to. Unlike their percentile, these can be added up. */
export interface Totals {
  finished: number;
  failed: number;
  retries: number;
  /** In no order. */
  timesMs: Uint32Array;
}

/** 49 days. */
const LONGEST_MS = 2 ** 32 - 1;

/** Aggregates of a source with the columns `failed`, `attempts` and `ms`. */
export const TOTALS = {
  finished: sql`count(*)`.mapWith(Number),
  failed: sql`count(*) filter (where failed)`.mapWith(Number),
  retries: sql`coalesce(sum(greatest(attempts - 1, 0)), 0)`.mapWith(Number),
  timesMs: sql`coalesce(json_agg(ms) filter (where ms is not null), '[]')::text`.mapWith(
    (json): Uint32Array => Uint32Array.from(JSON.parse(json), (ms: number) => Math.min(Math.max(ms, 0), LONGEST_MS)),
  ),
};

export function addUp(parts: Totals[]): Totals {
  const timesMs = new Uint32Array(parts.reduce((count, part) => count + part.timesMs.length, 0));
  const sum = { finished: 0, failed: 0, retries: 0, timesMs };
  let at = 0;
  for (const part of parts) {
    sum.finished += part.finished;
    sum.failed += part.failed;
    sum.retries += part.retries;
    timesMs.set(part.timesMs, at);
    at += part.timesMs.length;
  }
  return sum;
}

export function totalMs({ timesMs }: Totals): number {
  let total = 0;
  for (let index = 0; index < timesMs.length; index++) total += timesMs[index] ?? 0;
  return total;
}

/** The value that would be at `place` if they were sorted, which takes ten times as long. This is Hoare's quickselect, which reorders them. */
function select(values: Uint32Array, place: number): number | undefined {
  const at = (index: number): number => values[index] ?? 0;
  for (let [low, high] = [0, values.length - 1]; low < high; ) {
    const pivot = at(low + Math.floor(Math.random() * (high - low + 1)));
    let [left, right] = [low, high];
    while (left <= right) {
      while (at(left) < pivot) left++;
      while (at(right) > pivot) right--;
      if (left > right) break;
      const swapped = at(left);
      values[left++] = at(right);
      values[right--] = swapped;
    }
    if (right < place) low = left;
    if (place < left) high = right;
  }
  return values[place];
}

export function figuresOf(totals: Totals = addUp([])): Figures {
  const { finished, failed, retries, timesMs } = totals;
  if (timesMs.length === 0) return { finished, failed, retries };
  const p95Ms = select(timesMs, Math.ceil(0.95 * timesMs.length) - 1);
  return { finished, failed, retries, meanMs: Math.round(totalMs(totals) / timesMs.length), p95Ms };
}
