import {
  and,
  asc,
  eq,
  getTableColumns,
  getTableName,
  gt,
  type InferSelectModel,
  min,
  type SQL,
  sql,
} from "drizzle-orm";
import type { PgColumn, PgTable } from "drizzle-orm/pg-core";
import { anyOf, type Database, prepared } from "./database.js";
import { storedSize, withinBytes } from "./paging.js";
import { primaryOf } from "./shape.js";
import { archive } from "./tables.js";
import type { Transaction } from "./transaction.js";

/** Few enough that a write behind them does not wait long. */
export const ROWS_A_MOVE = 500;

/** Moves some rows that are past their retention to the archive. It resolves to how many, and is called until none. */
export type Retention = (tx: Transaction, cutoff: number) => Promise<number>;

/** Archives a page of the rows that match `where`, in the order of `by`, which an index must serve. */
export async function archiveRows(
  tx: Transaction,
  table: PgTable,
  where: SQL | undefined,
  by: PgColumn,
): Promise<number> {
  const key = sql.raw(primaryOf(table));
  const due = sql`
    select ${key} as id, ${by} as position, ${storedSize(table)} as size from ${table}
    where ${where} order by ${by} limit ${ROWS_A_MOVE}`;
  const { count } = await tx.db.execute(sql`
    with moved as (
      delete from ${table} where ${key} = any(array(${withinBytes(sql`id`, due, sql`position`)}))
      returning *
    )
    insert into ${archive} select ${getTableName(table)}, ${key}::text, ${tx.now}, row_to_json(moved)::text from moved`);
  return count;
}

/** The names of the tables that have rows in the archive, at one look in an index for each. */
export async function* archivedSources(db: Database): AsyncGenerator<string> {
  for (let after = ""; ; ) {
    const [next] = await db
      .select({ source: min(archive.source) })
      .from(archive)
      .where(gt(archive.source, after));
    if (!next?.source) return;
    after = next.source;
    yield after;
  }
}

/** Deletes a page of the rows of `source` that were archived before `cutoff`, and resolves to how many. */
export async function pruneArchive(tx: Transaction, source: string, cutoff: number): Promise<number> {
  const due = sql`
    select ctid as address, archived_at, ${storedSize(archive)} as size from ${archive}
    where source = ${source} and archived_at < ${cutoff} order by archived_at limit ${ROWS_A_MOVE}`;
  const page = withinBytes(sql`address`, due, sql`archived_at`);
  return (await tx.db.execute(sql`delete from ${archive} where ctid = any(array(${page}))`)).count;
}

const byKeys = prepared((db) =>
  db
    .select({ key: archive.key, row: archive.row })
    .from(archive)
    .where(and(eq(archive.source, sql.placeholder("source")), anyOf(archive.key, "keys")))
    .orderBy(asc(archive.archivedAt)),
);

/** The rows of `table` that were last archived under these primary keys. */
export async function loadArchived<T extends PgTable>(
  db: Database,
  table: T,
  keys: string[],
): Promise<Map<string, InferSelectModel<T>>> {
  const found = keys.length === 0 ? [] : await byKeys(db).execute({ source: getTableName(table), keys });
  return new Map(found.map(({ key, row }) => [key, parseArchived(table, row)]));
}

export async function findArchived<T extends PgTable>(
  db: Database,
  table: T,
  key: string,
): Promise<InferSelectModel<T> | undefined> {
  return (await loadArchived(db, table, [key])).get(key);
}

export function parseArchived<T extends PgTable>(table: T, json: string): InferSelectModel<T> {
  const stored = JSON.parse(json);
  const row = Object.create(null);
  for (const [property, column] of Object.entries<PgColumn>(getTableColumns(table))) {
    const value = stored[column.name] ?? null;
    row[property] = value === null ? null : column.mapFromDriverValue(value);
  }
  return row;
}
