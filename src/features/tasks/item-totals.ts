import { gte, type SQL, sql } from "drizzle-orm";
import { append } from "../../base/collections.js";
import type { Database } from "../../platform/store/database.js";
import { nthClosedAt, type SpanSums } from "../queue/closed-spans.js";
import { items } from "../queue/tables.js";
import { addUp, TOTALS, type Totals } from "./figures.js";
import { itemTimings } from "./tables.js";

const ITEMS_A_SPAN = 10_000;
/** On the embedded database, writes wait while this many items, or this many spans, are read. */
const ITEMS_A_READ = 5000;
const SPANS_A_READ = 25;
/** 49 days. */
const LONGEST_MS = 2 ** 32 - 1;

type DestinationTotals = Totals & { destination: string };

/** Copies of items that live elsewhere are left out, so that a sum over hosts counts each once. */
function endedItems(firstAt: number, lastAt: number, host: string): SQL {
  return sql`(select destination, state = 'failed' as failed, attempt as attempts, closed_at - claimed_at as ms
    from (select destination, host, state, attempt, claimed_at, closed_at from ${items}
      where closed_at is not null and closed_at between ${firstAt} and ${lastAt} offset 0) closed
    where host = ${host} and state in ('done', 'handed-off', 'failed')) ended`;
}

function readItems(db: Database, host: string, firstAt: number, lastAt: number): Promise<DestinationTotals[]> {
  return db
    .select({ destination: sql<string>`destination`, ...TOTALS })
    .from(endedItems(firstAt, lastAt, host))
    .groupBy(sql`destination`);
}

/** For each in turn, as 32-bit numbers: its three counts, how many times it has, and those. A percentile needs them all. */
function pack(rows: Totals[]): Buffer {
  const numbers = rows.flatMap(({ finished, failed, retries, timesMs }) => [
    ...[finished, failed, retries, timesMs.length],
    ...Array.from(timesMs, (ms) => Math.min(Math.max(ms, 0), LONGEST_MS)),
  ]);
  return Buffer.from(Uint32Array.from(numbers).buffer);
}

function unpack({ destinations, totals }: typeof itemTimings.$inferSelect): DestinationTotals[] {
  // The copy is aligned.
  const numbers = new Uint32Array(new Uint8Array(totals).buffer);
  let at = 0;
  const next = (): number => numbers[at++] ?? 0;
  return destinations.map((destination) => {
    const [finished, failed, retries, count] = [next(), next(), next(), next()];
    at += count;
    return { destination, finished, failed, retries, timesMs: numbers.subarray(at - count, at) };
  });
}

export function timingSums(host: string): SpanSums {
  return {
    name: "item timings",
    table: itemTimings,
    batchSizes: [ITEMS_A_SPAN],
    async add(tx, firstAt, lastAt) {
      const rows = await readItems(tx.db, host, firstAt, lastAt);
      tx.insert(itemTimings, { firstAt, lastAt, destinations: rows.map((row) => row.destination), totals: pack(rows) });
    },
  };
}

/** The items that ended from `since` on, by destination: from the stored spans, and what lies on either side of them. */
export async function itemTotals(db: Database, host: string, since: number): Promise<Map<string, Totals>> {
  const parts = new Map<string, Totals[]>();
  const add = (rows: DestinationTotals[]): void => {
    for (const row of rows) append(parts, row.destination, row);
  };
  let from = since;
  async function addItemsThrough(lastAt: number): Promise<void> {
    while (from <= lastAt) {
      const edge = (await nthClosedAt(db, ITEMS_A_READ, from, lastAt)) ?? lastAt;
      add(await readItems(db, host, from, edge));
      from = edge + 1;
    }
  }
  for (let more = true; more; ) {
    const spans = await db
      .select()
      .from(itemTimings)
      .where(gte(itemTimings.firstAt, from))
      .orderBy(itemTimings.firstAt)
      .limit(SPANS_A_READ);
    for (const span of spans) {
      await addItemsThrough(span.firstAt - 1);
      add(unpack(span));
      from = span.lastAt + 1;
    }
    more = spans.length === SPANS_A_READ;
  }
  await addItemsThrough(Number.MAX_SAFE_INTEGER);
  return new Map([...parts].map(([destination, each]) => [destination, addUp(each)]));
}
