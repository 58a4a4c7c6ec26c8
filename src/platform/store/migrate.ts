import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { RigError } from "../../api/errors.js";
import { packagePath } from "../../base/programs.js";
import type { Sql } from "./database.js";

const FOLDER = packagePath("src", "platform", "store", "migrations");

/** The first release counted its one migration, and did not name it. */
export const FIRST_MIGRATION = "0000_schema";

/** In the order in which they are applied. */
export function knownMigrations(): string[] {
  return readdirSync(FOLDER)
    .filter((file) => file.endsWith(".sql"))
    .map((file) => basename(file, ".sql"))
    .sort();
}

/** None for a database that we have never used. */
export async function appliedMigrations(sql: Sql): Promise<string[]> {
  const [table] = await sql`select to_regclass('rigmesh.migrations') as name`;
  if (!table?.name) return [];
  const rows = await sql`select version, to_jsonb(m) ->> 'name' as name from rigmesh.migrations m order by version`;
  return rows.map(({ version, name }) => name ?? (version === 1 ? FIRST_MIGRATION : `number ${version}`));
}

/** The tables that hold data. */
export async function tableNames(sql: Sql): Promise<string[]> {
  const rows =
    await sql`select tablename from pg_tables where schemaname = 'rigmesh' and tablename <> 'migrations' order by 1`;
  return rows.map((row) => row.tablename);
}

export function checkMigrations(what: string, applied: string[]): void {
  const known = knownMigrations();
  const unknown = applied.find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new RigError(
    "schema_too_new",
    `${what} was written by a newer rigmesh: this one lacks its migration ${unknown}.`,
    "Upgrade rigmesh on this host.",
  );
}

/** Applies those of `wanted` that the database lacks. The caller supplies the transaction. */
export async function migrate(sql: Sql, wanted: string[] = knownMigrations()): Promise<void> {
  const applied = await appliedMigrations(sql);
  checkMigrations("The database", applied);
  for (const name of wanted.filter((name) => !applied.includes(name))) {
    await sql.unsafe(readFileSync(join(FOLDER, `${name}.sql`), "utf8"));
    await sql`create table if not exists rigmesh.migrations (version int primary key, applied_at timestamptz not null)`;
    await sql`alter table rigmesh.migrations add column if not exists name text`;
    await sql`insert into rigmesh.migrations values (${applied.push(name)}, now(), ${name})`;
  }
}
