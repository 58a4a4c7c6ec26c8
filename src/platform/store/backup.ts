import { createWriteStream, statSync } from "node:fs";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { RigError, systemCode } from "../../api/errors.js";
import { LIMITS } from "../../api/limits.js";
import { isDescriptorPath } from "../../base/descriptor-path.js";
import { replaceFileAsync } from "../../base/write-atomically.js";
import { outage, type Sql } from "./database.js";
import { type BackupHeader, FORMAT, readHeader } from "./load-backup.js";
import { appliedMigrations, tableNames } from "./migrate.js";
import type { Store } from "./store.js";

const ROWS_A_FETCH = 256;
const LARGE_ROW_BYTES = LIMITS.pageBytes / ROWS_A_FETCH;

/** A table's rows as JSON. A fetch gives only the address of a large row, and each of those is then read by itself. */
async function* rowsOf(sql: Sql, table: string): AsyncGenerator<string[]> {
  const name = `rigmesh."${table}"`;
  // The length of a stored value is known without reading it.
  const lengths = await sql`
    select format('coalesce(octet_length(%I), 0)', attname) as length from pg_attribute
    where attrelid = ${name}::regclass and atttypid in ('text'::regtype, 'bytea'::regtype)`;
  const size = ["0", ...lengths.map(({ length }) => length)].join(" + ");
  await sql.unsafe(`
    declare backup no scroll cursor for
    select ctid::text, case when ${size} < ${LARGE_ROW_BYTES} then row_to_json(t)::text end as line from ${name} t`);
  for (let more = true; more; ) {
    const fetched = await sql.unsafe(`fetch ${ROWS_A_FETCH} from backup`);
    more = fetched.length === ROWS_A_FETCH;
    const small = fetched.flatMap(({ line }) => line ?? []);
    if (small.length > 0) yield small;
    for (const { ctid } of fetched.filter(({ line }) => line === null)) {
      const large = await sql.unsafe(`select row_to_json(t)::text as line from ${name} t where ctid = '${ctid}'`);
      yield large.map(({ line }) => line);
    }
  }
  await sql`close backup`;
}

/** Writes one consistent picture of every table. The file appears whole or not at all, and holds the host's key. */
export async function writeBackup(
  store: Store,
  path: string,
  selfHostId: string,
  fileLines?: (sql: Sql) => AsyncIterable<string[]>,
): Promise<{ rows: number; bytes: number }> {
  if (isDescriptorPath(path)) throw new RigError("invalid_argument", `${path} is not a file.`, "Name a new file.");
  const existing = statSync(path, { throwIfNoEntry: false });
  if (
    existing &&
    !(existing.isFile() && (existing.size === 0 || (await readHeader(path).then(Boolean, () => false))))
  ) {
    throw new RigError(
      "invalid_argument",
      `${path} exists and is not a backup.`,
      "Name a new file; only a backup is ever overwritten.",
    );
  }
  let rows = 0;
  async function* lines(sql: Sql): AsyncGenerator<string> {
    const migrations = await appliedMigrations(sql);
    const header: BackupHeader = {
      format: FORMAT,
      version: migrations.length,
      migrations,
      selfHostId,
      createdAt: new Date(store.clock.now()).toISOString(),
    };
    yield `${JSON.stringify(header)}\n`;
    for (const table of await tableNames(sql)) {
      yield `${JSON.stringify(table)}\n`;
      for await (const batch of rowsOf(sql, table)) {
        rows += batch.length;
        yield `${batch.join("\n")}\n`;
      }
    }
    for await (const line of fileLines?.(sql) ?? []) yield `${JSON.stringify(line)}\n`;
    yield `${rows}\n`;
  }
  try {
    await replaceFileAsync(path, (scratch) =>
      store.snapshot((sql) =>
        pipeline(
          lines(sql),
          createGzip({ level: 1 }),
          createWriteStream(scratch, { flags: "wx", mode: 0o600, flush: true }),
        ),
      ),
    );
  } catch (error) {
    if (!(error instanceof Error && "syscall" in error) || outage(error)?.code === "database_unavailable") throw error;
    throw new RigError(
      "folder_not_writable",
      `${path} cannot be written (${systemCode(error)}).`,
      "Choose a folder that exists, that you can write, and that has room.",
    );
  }
  return { rows, bytes: statSync(path).size };
}
