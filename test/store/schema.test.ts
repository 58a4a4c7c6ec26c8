import { readdirSync } from "node:fs";
import { is } from "drizzle-orm";
import { getTableConfig, PgDialect, PgTable } from "drizzle-orm/pg-core";
import { expect, test } from "vitest";
import { packagePath } from "../../src/base/programs.js";
import { appliedMigrations, FIRST_MIGRATION, knownMigrations, migrate } from "../../src/platform/store/migrate.js";
import { DATABASES } from "../support/host.js";
import { openStore } from "./support.js";

/** PostgreSQL's own words for a schema's columns, indexes and primary keys. */
async function describeSchema(sql, schema) {
  const rows = await sql`
    select format('%s.%s %s, collation %s, not null %s', relname, attname, format_type(atttypid, atttypmod),
      attcollation::regcollation, attnotnull) as line
    from pg_class join pg_attribute on attrelid = oid
    where relnamespace = ${schema}::regnamespace and relkind = 'r' and attnum > 0 and not attisdropped
    union all
    select case when indisprimary then regexp_replace(definition, '.* ON ', 'primary key of ') else definition end
    from pg_class join pg_index on indexrelid = oid, pg_get_indexdef(oid) definition
    where relnamespace = ${schema}::regnamespace`;
  const lines = rows.map(({ line }) => line.replace(` ${schema}.`, " "));
  return lines.filter((line) => !/(^| of )migrations\b/.test(line)).sort();
}

/** The statements that make a table in the schema `declared`, as its `tables.ts` has it. */
function statementsFor(table) {
  const { name, columns, indexes, primaryKeys } = getTableConfig(table);
  const render = (part) => new PgDialect().sqlToQuery(part, "indexes").sql;
  const parts = [
    ...columns.map((c) => `"${c.name}" ${c.getSQLType()}${c.primary ? " primary key" : c.notNull ? " not null" : ""}`),
    ...primaryKeys.map((key) => `primary key (${key.columns.map((column) => `"${column.name}"`)})`),
  ];
  return [
    `create table declared.${name} (${parts})`,
    ...indexes.map(({ config }) => {
      const keys = config.columns.map((key) =>
        key.name ? `"${key.name}" ${key.indexConfig.order}` : `(${render(key)})`,
      );
      const where = config.where ? `where ${render(config.where)}` : "";
      return `create ${config.unique ? "unique " : ""}index ${config.name} on declared.${name} (${keys}) ${where}`;
    }),
  ];
}

test("the tables.ts files declare exactly what the migrations make", async () => {
  const files = readdirSync(packagePath("src"), { recursive: true }).filter((file) => file.endsWith("/tables.ts"));
  const modules = await Promise.all(files.map((file) => import(packagePath("src", file))));
  const tables = new Set(modules.flatMap(Object.values).filter((value) => is(value, PgTable)));
  const { store } = await openStore(DATABASES.at(-1));
  await store.exclusive(async (sql) => {
    await sql.unsafe(["create schema declared", ...[...tables].flatMap(statementsFor)].join(";"));
    const migrated = await describeSchema(sql, "rigmesh");
    expect(migrated).toContain("CREATE INDEX archive_lookup ON archive USING btree (source, key)");
    expect(await describeSchema(sql, "declared")).toEqual(migrated);
  });
});

test("a migration that arrives after one with a later name is still applied, once", async () => {
  const { store } = await openStore(DATABASES.at(-1));
  const early = knownMigrations().find((name) => name.endsWith("_archive_by_age"));
  await store.exclusive(async (sql) => {
    const inOrder = await describeSchema(sql, "rigmesh");
    await sql`drop schema rigmesh cascade`;
    await migrate(sql, [FIRST_MIGRATION, early]);
    for (let times = 0; times < 2; times++) await migrate(sql);
    const applied = await appliedMigrations(sql);
    expect(applied.slice(0, 3)).toEqual([FIRST_MIGRATION, early, "0001_alerts"]);
    expect(applied.toSorted()).toEqual(knownMigrations());
    expect(await describeSchema(sql, "rigmesh")).toEqual(inOrder);
    // The first release refuses a database whose highest version is above 1.
    expect((await sql`select max(version) from rigmesh.migrations`)[0].max).toBe(applied.length);
  });
});
