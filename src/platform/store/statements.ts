// The SQL that writes staged rows. Many rows go as one parameter for each column, so the text of a statement does not
// depend on their number, and neither side writes or parses a name for each value.
import { MIB } from "../../api/limits.js";
import { type Field, primaryField, quotedName, type Shape } from "./shape.js";

export type Key = string | number;
/** A column's value as it is sent. */
export type Value = string | number | boolean | null;
/** By `Field.index`. An update has only its key and the fields that it changes. */
export type Values = Value[];

export interface Statement {
  text: string;
  parameters: Array<Value | Key[]>;
}

/** Bounds the memory that one statement takes, here and in the database. */
const STATEMENT_BYTES = 2 * MIB;

/** JSON and base64 have no control characters, so values that are joined by one need no escaping. */
const SEPARATOR = "\x1f";
const NULL_MARK = "\x1e";
const ESCAPED_IN_ARRAY = /["\\]/g;

export function encodeValue({ column, type }: Field, value: unknown): Value {
  if (value === undefined || value === null) return null;
  if (type === "json") return column.mapToDriverValue(value)?.toString() ?? null;
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number") return Number.isFinite(value) ? value : null;
  if (Buffer.isBuffer(value)) return value.toString("base64");
  throw new TypeError(`the column ${column.name} cannot hold a value of the type ${typeof value}`);
}

export function bytesOf(value: Value | undefined): number {
  return typeof value === "string" ? value.length : value === null || value === undefined ? 0 : 8;
}

function isSeparated({ type }: Field): boolean {
  return type === "json" || type === "bytea";
}

/** Null if every value is: `unnest` pads a short column with nulls. */
function columnOf(field: Field, rows: Values[]): string | null {
  const { index, type } = field;
  if (rows.every((row) => row[index] === null)) return null;
  if (isSeparated(field)) return rows.map((row) => row[index] ?? NULL_MARK).join(SEPARATOR);
  let last: Value | undefined;
  let element = "";
  const elements = rows.map((row) => {
    const value = row[index] ?? null;
    // The rows of one commit share most of their names and times.
    if (value === last) return element;
    last = value;
    element = value === null || type !== "text" ? `${value}` : `"${`${value}`.replace(ESCAPED_IN_ARRAY, "\\$&")}"`;
    return element;
  });
  return `{${elements.join()}}`;
}

function decoded({ type }: Field, expression: string): string {
  return type === "bytea" ? `decode(${expression}, 'base64')` : expression;
}

function oneValue(field: Field, position: number): string {
  return decoded(field, `$${position + 1}`);
}

function manyValues(field: Field, position: number): string {
  const array = isSeparated(field)
    ? `string_to_array($${position + 1}, chr(${SEPARATOR.charCodeAt(0)}), chr(${NULL_MARK.charCodeAt(0)}))`
    : `$${position + 1}::text::${field.type}[]`;
  return `${decoded(field, `unnest(${array})`)} as ${quotedName(field)}`;
}

/** Writes rows that have the same fields. */
export class RowWriter {
  private constructor(
    private readonly fields: Field[],
    private readonly forOne: string,
    private readonly forMany: string,
  ) {}

  static inserting({ name, fields }: Shape): RowWriter {
    const into = `insert into ${name} (${fields.map(quotedName)})`;
    return new RowWriter(
      fields,
      `${into} values (${fields.map(oneValue)})`,
      `${into} select ${fields.map(manyValues)}`,
    );
  }

  static updating(shape: Shape, changed: Field[]): RowWriter {
    const fields = [...changed, primaryField(shape)];
    const key = quotedName(primaryField(shape));
    const update = (source: (field: Field, position: number) => string): string =>
      `update ${shape.name} t set ${changed.map((field, position) => `${quotedName(field)} = ${source(field, position)}`)}`;
    return new RowWriter(
      fields,
      `${update(oneValue)} where ${key} = $${fields.length}`,
      // Not a join by key: one planned while the table was small would go on scanning all of it after it has grown.
      `${update((field) => `given.${quotedName(field)}`)} from (select ${fields.map(manyValues)}) given
        where t.ctid = (select ctid from ${shape.name} where ${key} = given.${key})`,
    );
  }

  *statements(rows: Values[]): Generator<Statement> {
    let [start, bytes] = [0, 0];
    for (const [index, row] of rows.entries()) {
      for (const value of row) bytes += bytesOf(value);
      if (bytes < STATEMENT_BYTES && index < rows.length - 1) continue;
      const some = rows.slice(start, index + 1);
      yield some.length === 1
        ? { text: this.forOne, parameters: this.fields.map((field) => row[field.index] ?? null) }
        : { text: this.forMany, parameters: this.fields.map((field) => columnOf(field, some)) };
      [start, bytes] = [index + 1, 0];
    }
  }
}
