import { getTableColumns, getTableName } from "drizzle-orm";
import type { PgTable } from "drizzle-orm/pg-core";
import { outbox } from "../src/features/hosts/tables.js";
import { items } from "../src/features/queue/tables.js";
import { runs, steps } from "../src/features/runs/tables.js";
import { stateRecords } from "../src/features/state/tables.js";
import type { Sql } from "../src/platform/store/database.js";
import { events } from "../src/platform/store/tables.js";
import { onDatabaseOf } from "../test/store/support.js";
import type { Host } from "../test/support/host.js";

export interface Size {
  seats: number;
  peers: number;
  closed: number;
  pending: number;
  /** Items for a namesake on another host, which wait in the outbox. */
  inTransit: number;
  events: number;
  runs: number;
}

/** The ids of the items that the product made, and that are copied. */
export const MODELS = { closed: "model-closed", pending: "model-pending", inTransit: "model-in-transit" };

const ROWS_A_COMMIT = 100_000;
const WEEK_MS = 7 * 86_400_000;
/** Above what the node has used, and below the block that its next start reserves. */
const FIRST_SEQ = 1_000_000;

/** Adds `count` copies of the rows that match `where`. `changes` are SQL over the row and the copy's number `n`. */
async function copy(sql: Sql, table: PgTable, where: string, count: number, changes: Record<string, string>) {
  const name = `rigmesh.${getTableName(table)}`;
  const columns = Object.values(getTableColumns(table)).map((column) => column.name);
  await sql.unsafe(`create temporary table model as select * from ${name} where ${where}`);
  for (let first = 1; first <= count; first += ROWS_A_COMMIT) {
    await sql.unsafe(`
      insert into ${name} (${columns.map((column) => `"${column}"`)})
      select ${columns.map((column) => changes[column] ?? `model."${column}"`)}
      from generate_series(${first}::bigint, ${Math.min(first + ROWS_A_COMMIT - 1, count)}) n, model`);
    await sql`checkpoint`;
  }
  await sql`drop table model`;
}

async function copyAll(sql: Sql, size: Size): Promise<void> {
  /** Spreads the copies over the last week. */
  const earlier = (column: string, count: number): string => `${column} - (${count} - n) * ${WEEK_MS} / ${count}`;
  const seq = (block: number): string => `${FIRST_SEQ + block * 10_000_000} + n`;
  const id = (prefix: string): string => `'${prefix}-' || lpad(n::text, 16, '0')`;
  // Every tenth is for the seat that is timed, and the rest go round the crowd.
  const seat = (offset: number): string =>
    `case when n % 10 = 0 then 'dev-s${offset}@bench' else 'dev-s' || (n + ${offset}) % ${size.seats - 2} || '@crowd' end`;
  const spread = { destination: seat(0), source_seat: seat(1) };
  const times = (count: number, ...columns: string[]): Record<string, string> =>
    Object.fromEntries(columns.map((column) => [column, earlier(column, count)]));

  await copy(sql, items, `id = '${MODELS.closed}'`, size.closed, {
    ...{ ...spread, id: id("closed"), seq: seq(0) },
    ...times(size.closed, "created_at", "claimed_at", "updated_at", "closed_at"),
  });
  const inTransit = id("in-transit");
  await copy(sql, items, `id = '${MODELS.inTransit}'`, size.inTransit, {
    id: inTransit,
    seq: seq(1),
    record_seq: seq(2),
  });
  await copy(sql, outbox, `subject = '${MODELS.inTransit}'`, size.inTransit, { subject: inTransit, seq: seq(2) });
  await copy(sql, items, `id = '${MODELS.pending}'`, size.pending, { ...spread, id: id("pending"), seq: seq(3) });
  await copy(sql, events, `subject = '${MODELS.closed}' and kind = 'queue.done'`, size.events, {
    subject: id("closed"),
    seq: seq(4),
  });

  const [{ id: run }] = await sql`select id from rigmesh.runs`;
  const renamed = (column: string): string => `replace(${column}, '${run}', ${id("run")})`;
  const ended = times(size.runs, "started_at", "finished_at");
  await copy(sql, runs, "true", size.runs, { ...ended, id: renamed("id"), seq: seq(5) });
  await copy(sql, steps, "true", size.runs, { ...ended, id: renamed("id") });
  await copy(sql, stateRecords, "true", size.runs, { id: renamed("id"), task_id: renamed("task_id") });
}

/** Fills the database of a stopped host with copies of its model items and of its one run. */
export async function multiply(host: Host, size: Size): Promise<void> {
  await onDatabaseOf(host, async (sql: Sql) => {
    await copyAll(sql, size);
    // What autovacuum would have done by now, and would otherwise do while we measure.
    if (host.env.OPENRIG_DATABASE_URL) await sql`vacuum analyze`;
  });
}
