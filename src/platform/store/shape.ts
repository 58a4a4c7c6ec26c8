import { getTableColumns } from "drizzle-orm";
import { getTableConfig, type PgColumn, type PgTable } from "drizzle-orm/pg-core";
import { ensure } from "../../base/collections.js";

export interface Field {
  /** Its name in a row object. */
  property: string;
  column: PgColumn;
  /** Its position among the table's fields. */
  index: number;
  /** `json` is a `payload` column. The others are SQL types. */
  type: string;
}

/** What is needed of a table for each row, looked up once. */
export interface Shape {
  /** Quoted, with its schema. */
  name: string;
  fields: Field[];
  byProperty: Map<string, Field>;
  primary: Field | undefined;
}

const shapes = new Map<PgTable, Shape>();

function typeOf(column: PgColumn): string {
  const declared = column.getSQLType();
  return declared === "text" && column.dataType === "custom" ? "json" : declared.replace(' COLLATE "C"', "");
}

export function shapeOf(table: PgTable): Shape {
  return ensure(shapes, table, () => {
    const { schema, name } = getTableConfig(table);
    const fields = Object.entries<PgColumn>(getTableColumns(table)).map(([property, column], index) => ({
      property,
      column,
      index,
      type: typeOf(column),
    }));
    return {
      name: `"${schema}"."${name}"`,
      fields,
      byProperty: new Map(fields.map((field) => [field.property, field])),
      primary: fields.find(({ column }) => column.primary),
    };
  });
}

export function primaryField({ name, primary }: Shape): Field {
  if (!primary) throw new Error(`${name} has no single-column primary key`);
  return primary;
}

export function quotedName({ column }: Field): string {
  return `"${column.name}"`;
}

export function primaryOf(table: PgTable): string {
  return quotedName(primaryField(shapeOf(table)));
}
