import { and, gte, type SQL } from "drizzle-orm";
import { append } from "../../base/collections.js";
import type { Database } from "../../platform/store/database.js";
import type { EndedRows } from "../../platform/store/span-sums.js";
import { addUp, type Totals } from "./figures.js";
import type { itemTimings, runTimings } from "./tables.js";

/** On the embedded database, writes wait while this many items or steps, or this many spans, are read. */
const ROWS_A_READ = 5000;
const SPANS_A_READ = 25;

export const NO_END = Number.MAX_SAFE_INTEGER;

export type KeyedTotals = Totals & { key: string };

interface Packed {
  keys: string[];
  /** For each key in turn, as 32-bit numbers: its three counts, how many times it has, and those. A percentile needs them all. */
  totals: Buffer;
}

export function pack(rows: KeyedTotals[]): Packed {
  const numbers = rows.flatMap(({ finished, failed, retries, timesMs }) => [
    finished,
    failed,
    retries,
    timesMs.length,
    ...timesMs,
  ]);
  return { keys: rows.map(({ key }) => key), totals: Buffer.from(Uint32Array.from(numbers).buffer) };
}

function unpack({ keys, totals }: Packed): KeyedTotals[] {
  // The copy is aligned.
  const numbers = new Uint32Array(new Uint8Array(totals).buffer);
  let at = 0;
  const next = (): number => numbers[at++] ?? 0;
  return keys.map((key) => {
    const [finished, failed, retries, count] = [next(), next(), next(), next()];
    at += count;
    return { key, finished, failed, retries, timesMs: numbers.subarray(at - count, at) };
  });
}

interface Source {
  rows: EndedRows;
  table: typeof itemTimings | typeof runTimings;
  /** Which spans may stand in for their rows. */
  usable?: SQL;
  /** The last call has `NO_END` for `lastAt`. */
  read(firstAt: number, lastAt: number): Promise<KeyedTotals[]>;
}

/** What ended from `since` on, by key: from the stored spans, and the rows on either side of them. */
export async function totalsSince(db: Database, source: Source, since: number): Promise<Map<string, Totals>> {
  const { rows, table, usable, read } = source;
  const parts = new Map<string, Totals[]>();
  const add = (found: KeyedTotals[]): void => {
    for (const part of found) append(parts, part.key, part);
  };
  let from = since;
  async function addRowsThrough(lastAt: number): Promise<void> {
    while (from <= lastAt) {
      const edge = (await rows.reachedAt(db, ROWS_A_READ, from, lastAt)) ?? lastAt;
      add(await read(from, edge));
      from = edge + 1;
    }
  }
  for (let more = true; more; ) {
    const spans = await db
      .select()
      .from(table)
      .where(and(gte(table.firstAt, from), usable))
      .orderBy(table.firstAt)
      .limit(SPANS_A_READ);
    for (const span of spans) {
      await addRowsThrough(span.firstAt - 1);
      add(unpack(span));
      from = span.lastAt + 1;
    }
    more = spans.length === SPANS_A_READ;
  }
  await addRowsThrough(NO_END);
  return new Map([...parts].map(([key, each]) => [key, addUp(each)]));
}
