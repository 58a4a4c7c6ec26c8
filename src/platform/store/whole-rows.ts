import type { InferSelectModel, Query, SQL } from "drizzle-orm";
import type { PgTable } from "drizzle-orm/pg-core";
import { ensure } from "../../base/collections.js";
import { type Database, prepared } from "./database.js";
import { shapeOf } from "./shape.js";

/** Which rows, and in what order. */
interface Selection {
  where: SQL | undefined;
  orderBy?: SQL[];
}

interface RowQuery<Row> {
  execute(placeholders?: Record<string, unknown>): Promise<Row[]>;
}

const emptyRows = new Map<PgTable, Record<string, unknown>>();

function prepareRows<T extends PgTable>(db: Database, table: T, selection: Selection): RowQuery<InferSelectModel<T>>;
function prepareRows(db: Database, table: PgTable, { where, orderBy = [] }: Selection): RowQuery<unknown> {
  const { fields } = shapeOf(table);
  // V8 keeps an object that is given many keys one by one as a hash table. One from JSON.parse, and its copies, stay plain.
  const empty = ensure(emptyRows, table, () => JSON.parse(`{${fields.map(({ property }) => `"${property}":null`)}}`));
  const toRow = (values: unknown[]): unknown => {
    const row = { ...empty };
    for (const { property, column, index } of fields)
      if (values[index] !== null) row[property] = column.mapFromDriverValue(values[index]);
    return row;
  };
  const query = db
    .select()
    .from(table)
    .where(where)
    .orderBy(...orderBy);
  return mapRows(db, query.toSQL(), toRow);
}

/** Makes each row from the driver's values. Drizzle's own mapping takes longer than PostgreSQL takes to read them. */
export function mapRows<Row>(db: Database, query: Query, toRow: (values: unknown[]) => Row): RowQuery<Row> {
  type Result = { execute: Row[]; all: unknown; values: unknown };
  return db._.session.prepareQuery<Result>(query, undefined, undefined, true, (rows) => rows.map(toRow));
}

/** As `select().from(table)`, for many rows of a wide table: these are several times cheaper to make and to use. */
export function selectRows<T extends PgTable>(
  db: Database,
  table: T,
  selection: Selection,
): Promise<InferSelectModel<T>[]> {
  return prepareRows(db, table, selection).execute();
}

/** The same for a query with placeholders, whose SQL is built once. */
export function preparedRows<T extends PgTable>(
  table: T,
  selection: Selection,
): (db: Database) => RowQuery<InferSelectModel<T>> {
  return prepared((db) => ({ prepare: () => prepareRows(db, table, selection) }));
}
