import type { PgTable } from "drizzle-orm/pg-core";
import { ensure, groupBy } from "../../base/collections.js";
import { type Field, primaryField, primaryOf, shapeOf } from "./shape.js";
import { bytesOf, encodeValue, type Key, RowWriter, type Statement, type Value, type Values } from "./statements.js";

type Row = Record<string, unknown>;

interface Update {
  /** The indexes of the fields that it changes. */
  changed: number[];
  values: Values;
}

/** By the table's name and, for an update, the fields that it changes. */
const writers = new Map<string, RowWriter>();

/** Collects the row changes of a transaction, and turns them into one statement per table and kind of change. */
export class Staging {
  /** About how much has been staged in all. */
  bytes = 0;
  #sealed: Statement[] = [];
  readonly #inserts = new Map<PgTable, Values[]>();
  readonly #updates = new Map<PgTable, Map<Key, Update>>();
  readonly #deletes = new Map<PgTable, Key[]>();

  insert(table: PgTable, row: Row): void {
    const values = shapeOf(table).fields.map((field) => this.#encode(field, row[field.property]));
    // Inserts run first, so one that may reuse a deleted key has to start a new round.
    if (this.#deletes.has(table)) this.#sealed = this.take();
    ensure(this.#inserts, table, () => []).push(values);
  }

  update(table: PgTable, key: Key, changes: Row): void {
    const shape = shapeOf(table);
    const updates = ensure(this.#updates, table, () => new Map());
    const update = updates.get(key) ?? { changed: [], values: new Array(shape.fields.length) };
    update.values[primaryField(shape).index] = key;
    for (const property in changes) {
      const field = shape.byProperty.get(property);
      if (!field || field === shape.primary) continue;
      if (update.values[field.index] === undefined) update.changed.push(field.index);
      update.values[field.index] = this.#encode(field, changes[property]);
    }
    if (update.changed.length > 0) updates.set(key, update);
  }

  delete(table: PgTable, key: Key): void {
    ensure(this.#deletes, table, () => []).push(key);
  }

  take(): Statement[] {
    const statements = this.#sealed;
    for (const [table, rows] of this.#inserts) {
      const shape = shapeOf(table);
      statements.push(...ensure(writers, shape.name, () => RowWriter.inserting(shape)).statements(rows));
    }
    for (const [table, updates] of this.#updates) {
      const shape = shapeOf(table);
      for (const [changed, alike] of groupBy(updates.values(), (update) => update.changed.join())) {
        const writer = ensure(writers, `${shape.name} ${changed}`, () =>
          RowWriter.updating(
            shape,
            shape.fields.filter(({ index }) => alike[0]?.changed.includes(index)),
          ),
        );
        statements.push(...writer.statements(alike.map(({ values }) => values)));
      }
    }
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

  #encode(field: Field, given: unknown): Value {
    const value = encodeValue(field, given);
    this.bytes += bytesOf(value);
    return value;
  }
}
