import { getTableColumns, getTableName } from "drizzle-orm";
import type { PgTable } from "drizzle-orm/pg-core";
import { chatLines } from "../src/features/chat/tables.js";
import { outbox } from "../src/features/hosts/tables.js";
import { merges } from "../src/features/merges/tables.js";
import { messages } from "../src/features/messages/tables.js";
import { items } from "../src/features/queue/tables.js";
import { runs, steps } from "../src/features/runs/tables.js";
import { stateRecords } from "../src/features/state/tables.js";
import type { Sql } from "../src/platform/store/database.js";
import { events } from "../src/platform/store/tables.js";
import { onDatabaseOf } from "../test/store/support.js";
import type { Host } from "../test/support/host.js";
import { addMonthOfUsage } from "./month-of-usage.js";

export interface Size {
  seats: number;
  peers: number;
  closed: number;
  pending: number;
  /** Items for a namesake on another host, which wait in the outbox. */
  inTransit: number;
  events: number;
  runs: number;
  /** Items for the operator, each of which is an alert. */
  questions: number;
  merges: number;
  /** Delivered messages, and as many lines of chat. */
  messages: number;
  schedules: number;
  /** The responses of a month. */
  responses: number;
}

/** The ids of what the product made, and that is copied. */
export const MODELS = {
  closed: "model-closed",
  pending: "model-pending",
  inTransit: "model-in-transit",
  question: "model-question",
  message: "model-message",
};

/** The id of a model's first copy. */
export const firstCopy = (prefix: "closed" | "run" | "merge"): string => `${prefix}-${"1".padStart(16, "0")}`;

const ROWS_A_COMMIT = 100_000;
const WEEK_MS = 7 * 86_400_000;
/** Above what the node has used, and below the block that its next start reserves. */
const FIRST_SEQ = 1_000_000;

/** Adds `count` copies of the rows that match `where`. `changes` are SQL over the row and the copy's number `n`. */
async function copy(sql: Sql, table: PgTable, where: string, count: number, changes: Record<string, string>) {
  const name = `rigmesh.${getTableName(table)}`;
  const columns = Object.values(getTableColumns(table)).map((column) => column.name);
  const { count: models } = await sql.unsafe(`create temporary table model as select * from ${name} where ${where}`);
  if (models === 0) throw new Error(`${name} has no row with ${where}`);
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
    ...times(size.closed, "created_at", "updated_at", "closed_at"),
    // They took up to ten minutes each.
    claimed_at: `${earlier("claimed_at", size.closed)} - n * 7919 % 600000`,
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

  await copy(sql, items, `id = '${MODELS.question}'`, size.questions, { id: id("question"), seq: seq(6) });
  await copy(sql, messages, `id = '${MODELS.message}'`, size.messages, {
    ...{ id: id("message"), key: `${id("message")} || '@' || sender_host`, seq: seq(7), seat: seat(1) },
    ...times(size.messages, "sent_at", "updated_at"),
  });
  await copy(sql, chatLines, "true", size.messages, { id: id("line"), seq: seq(8), cursor: seq(8) });

  const [{ id: run }] = await sql`select id from rigmesh.runs order by seq limit 1`;
  const ofRun = `position('${run}' in id) > 0`;
  const renamed = (column: string): string => `replace(${column}, '${run}', ${id("run")})`;
  const ended = times(size.runs, "started_at", "finished_at");
  await copy(sql, runs, ofRun, size.runs, { ...ended, id: renamed("id"), seq: seq(5) });
  await copy(sql, steps, ofRun, size.runs, { ...ended, id: renamed("id") });
  await copy(sql, stateRecords, ofRun, size.runs, { id: renamed("id"), task_id: renamed("task_id") });
  await copy(sql, merges, "true", size.merges, {
    ...{ id: id("merge"), seq: seq(9), entry: `replace(entry, id, ${id("merge")})` },
    ...times(size.merges, "finished_at"),
  });
  await addMonthOfUsage(sql, { seats: size.seats, responses: size.responses, items: size.pending });
}

/** Building an index once is several times as fast as adding a million rows to it. */
async function withoutIndexes(sql: Sql, work: () => Promise<void>): Promise<void> {
  const indexes = await sql`
    select indexrelid::regclass::text as name, pg_get_indexdef(indexrelid) as definition
    from pg_index join pg_class on oid = indrelid where relnamespace = 'rigmesh'::regnamespace and not indisunique`;
  for (const { name } of indexes) await sql.unsafe(`drop index ${name}`);
  await work();
  for (const { definition } of indexes) await sql.unsafe(definition);
}

/** Fills the database of a stopped host with copies of its models, its first run and its one merge. */
export async function multiply(host: Host, size: Size): Promise<void> {
  await onDatabaseOf(host, async (sql: Sql) => {
    await withoutIndexes(sql, () => copyAll(sql, size));
    // What autovacuum would have done by now, and would otherwise do while we measure.
    if (host.env.OPENRIG_DATABASE_URL) await sql`vacuum analyze`;
  });
}
