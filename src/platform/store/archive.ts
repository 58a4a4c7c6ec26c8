import { and, asc, eq, getTableColumns, getTableName, type InferSelectModel, type SQL, sql } from "drizzle-orm";
import type { PgColumn, PgTable } from "drizzle-orm/pg-core";
import { anyOf, type Database, prepared } from "./database.js";
import { primaryOf } from "./staging.js";
import { archive } from "./tables.js";
import type { Transaction } from "./transaction.js";

/** Few enough that a write behind them does not wait long. */
const ROWS_A_MOVE = 500;

/** Moves some rows that are past their retention to the archive. It resolves to how many, and is called until none. */
export type Retention = (tx: Transaction, cutoff: number) => Promise<number>;

/** Archives the first rows that match `where`, in the order of `by`, which an index must serve. */
export async function archiveRows(
  tx: Transaction,
  table: PgTable,
  where: SQL | undefined,
  by: PgColumn,
): Promise<number> {
  const key = sql.raw(primaryOf(table));
  const { count } = await tx.db.execute(sql`
    with moved as (
      delete from ${table} where ${key} = any(array(select ${key} from ${table} where ${where} order by ${by} limit ${ROWS_A_MOVE}))
      returning *
    )
    insert into ${archive} select ${getTableName(table)}, ${key}::text, ${tx.now}, row_to_json(moved)::text from moved`);
  return count;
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
