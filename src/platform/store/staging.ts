import { getTableColumns } from "drizzle-orm";
import { getTableConfig, type PgColumn, type PgTable } from "drizzle-orm/pg-core";
import { MIB } from "../../api/limits.js";
import { ensure, groupBy } from "../../base/collections.js";

export type Key = string | number;
type Row = Record<string, unknown>;

export interface Statement {
  text: string;
  parameters: Array<string | Key[]>;
}

/** Bounds the memory that one statement takes, here and in the database. */
const STATEMENT_BYTES = 2 * MIB;

interface Shape {
  name: string;
  columns: Array<[property: string, column: PgColumn]>;
  primary: PgColumn | undefined;
}

const shapes = new Map<PgTable, Shape>();

export function shapeOf(table: PgTable): Shape {
  return ensure(shapes, table, () => {
    const { schema, name, columns } = getTableConfig(table);
    return {
      name: `"${schema}"."${name}"`,
      columns: Object.entries(getTableColumns(table)),
      primary: columns.find((column) => column.primary),
    };
  });
}

export function primaryOf(table: PgTable): string {
  const { name, primary } = shapeOf(table);
  if (!primary) throw new Error(`${name} has no single-column primary key`);
  return `"${primary.name}"`;
}

/** Written as text directly: an object built key by key would cost more than the JSON does. */
function encode({ columns }: Shape, row: Row): string {
  let json = "";
  for (const [property, column] of columns) {
    const value = row[property];
    if (value === undefined || value === null) continue;
    const text = Buffer.isBuffer(value)
      ? `"\\\\x${value.toString("hex")}"`
      : JSON.stringify(column.mapToDriverValue(value));
    json += `${json && ","}"${column.name}":${text}`;
  }
  return `{${json}}`;
}

function* chunks<T>(values: T[], render: (value: T) => string): Generator<{ values: T[]; json: string }> {
  let parts: string[] = [];
  let size = 0;
  for (const [index, value] of values.entries()) {
    const part = render(value);
    parts.push(part);
    size += part.length;
    if (size < STATEMENT_BYTES && index < values.length - 1) continue;
    yield { values: values.slice(index + 1 - parts.length, index + 1), json: parts.join(",") };
    parts = [];
    size = 0;
  }
}

/** Collects the row changes of a transaction, and turns them into one statement per table and kind of change. */
export class Staging {
  #sealed: Statement[] = [];
  readonly #inserts = new Map<PgTable, Row[]>();
  readonly #updates = new Map<PgTable, Map<Key, Row>>();
  readonly #deletes = new Map<PgTable, Key[]>();

  insert(table: PgTable, row: Row): void {
    // Inserts run first, so one that may reuse a deleted key has to start a new round.
    if (this.#deletes.has(table)) this.#sealed = this.take();
    ensure(this.#inserts, table, () => []).push(row);
  }

  update(table: PgTable, key: Key, changes: Row): void {
    const rows = ensure(this.#updates, table, () => new Map());
    rows.set(key, { ...rows.get(key), ...changes });
  }

  delete(table: PgTable, key: Key): void {
    ensure(this.#deletes, table, () => []).push(key);
  }

  take(): Statement[] {
    const statements = this.#sealed;
    for (const [table, rows] of this.#inserts) statements.push(...insertRows(table, rows));
    for (const [table, rows] of this.#updates) statements.push(...updateRows(table, rows));
    for (const [table, keys] of this.#deletes) {
      const text = `delete from ${shapeOf(table).name} where ${primaryOf(table)} = any($1)`;
      statements.push({ text, parameters: [keys] });
    }
    this.#sealed = [];
    this.#inserts.clear();
    this.#updates.clear();
    this.#deletes.clear();
    return statements;
  }
}

export function insertJson(tableName: string): string {
  return `insert into ${tableName} select * from json_populate_recordset(null::${tableName}, $1)`;
}

function* insertRows(table: PgTable, rows: Row[]): Generator<Statement> {
  const shape = shapeOf(table);
  for (const { json } of chunks(rows, (row) => encode(shape, row))) {
    yield { text: insertJson(shape.name), parameters: [`[${json}]`] };
  }
}

function* updateRows(table: PgTable, rows: Map<Key, Row>): Generator<Statement> {
  const shape = shapeOf(table);
  const primary = primaryOf(table);
  for (const alike of groupBy(rows, ([, changes]) => Object.keys(changes).join()).values()) {
    const changed = alike[0]?.[1] ?? {};
    const list = shape.columns.flatMap(([property, { name }]) => (property in changed ? `"${name}"` : [])).join();
    // Not a join: a join planned while the table was small would go on scanning all of it after it has grown.
    const text = `update ${shape.name} t set (${list}) =
      (select ${list} from jsonb_populate_record(null::${shape.name}, $1::jsonb -> t.${primary}::text))
      where ${primary} = any($2)`;
    const render = ([key, changes]: [Key, Row]): string => `${JSON.stringify(String(key))}:${encode(shape, changes)}`;
    for (const { values, json } of chunks(alike, render)) {
      yield { text, parameters: [`{${json}}`, values.map(([key]) => key)] };
    }
  }
}
