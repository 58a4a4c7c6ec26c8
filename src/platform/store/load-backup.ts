import { createReadStream } from "node:fs";
import { pipeline as connect } from "node:stream";
import { createGunzip } from "node:zlib";
import { messageOf, RigError, systemCode } from "../../api/errors.js";
import { LIMITS } from "../../api/limits.js";
import type { Sql } from "./database.js";
import { checkMigrations, FIRST_MIGRATION, migrate, tableNames } from "./migrate.js";

// A backup is gzipped JSON Lines: the header, then for each table its name as a string and its rows as objects, then
// the attachments as arrays of strings, and last the number of rows.

export const FORMAT = "rigmesh-backup";

export interface BackupHeader {
  format: string;
  /** How many `migrations` there are, which is all that the first release reads or writes. */
  version: number;
  /** Those that the tables had been through. */
  migrations: string[];
  selfHostId: string;
  createdAt: string;
}

function damaged(path: string, why: string): RigError {
  return new RigError(
    "invalid_file",
    `${path} is not a whole rigmesh backup (${why}).`,
    "Use a file that `rig backup` wrote, as it was written.",
  );
}

/**
 * gzip's own checksum and length catch a file that was cut short or changed. This is not readline, which reads far
 * ahead and, in newer Nodes, also ends a line at a U+2028 in someone's text.
 */
async function* readLines(path: string): AsyncGenerator<string> {
  const input = connect(createReadStream(path), createGunzip(), () => {});
  try {
    let unfinished = "";
    for await (const text of input.setEncoding("utf8")) {
      const lines = text.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop();
      yield* lines;
    }
  } catch (error) {
    if (systemCode(error) === "ENOENT")
      throw new RigError("file_not_found", `There is no file ${path}.`, "Check the path.");
    throw damaged(path, messageOf(error));
  } finally {
    input.destroy();
  }
}

function parseLine(path: string, line: string): ReturnType<JSON["parse"]> {
  try {
    return JSON.parse(line);
  } catch {
    throw damaged(path, "a line of it is not JSON");
  }
}

/** Reads the whole file, so that damage anywhere in it is found before anything is replaced. */
export async function verifyBackup(path: string): Promise<BackupHeader> {
  const header = await readHeader(path);
  let last: unknown;
  let objects = 0;
  for await (const line of readLines(path)) {
    last = parseLine(path, line);
    if (typeof last === "object" && !Array.isArray(last)) objects++;
  }
  if (last !== objects - 1) throw damaged(path, "rows are missing from it");
  return header;
}

/** The lines that hold attachments. */
export async function* readFileLines(path: string): AsyncGenerator<string[], undefined> {
  for await (const line of readLines(path)) if (line.startsWith("[")) yield parseLine(path, line);
}

export async function readHeader(path: string): Promise<BackupHeader> {
  for await (const line of readLines(path)) {
    if (!line.startsWith(`{"format":"${FORMAT}"`)) break;
    const header: BackupHeader = { migrations: [FIRST_MIGRATION], ...parseLine(path, line) };
    checkMigrations("The backup", header.migrations);
    return header;
  }
  throw damaged(path, "it has no header");
}

/** Replaces our schema with the backup's, and brings it up to date. The caller supplies the transaction. */
export async function loadBackup(sql: Sql, path: string): Promise<number> {
  const { migrations } = await readHeader(path);
  await sql`drop schema if exists rigmesh cascade`;
  await migrate(sql, migrations);
  const known = await tableNames(sql);
  let table: string | undefined;
  let batch: string[] = [];
  let batchBytes = 0;
  let rows = 0;
  const flush = async (): Promise<void> => {
    const insert = `insert into rigmesh."${table}" select * from json_populate_recordset(null::rigmesh."${table}", $1)`;
    if (batch.length > 0) await sql.unsafe(insert, [`[${batch.join(",")}]`]);
    rows += batch.length;
    batch = [];
    batchBytes = 0;
  };
  for await (const line of readLines(path)) {
    if (line.startsWith("[")) break;
    if (line.startsWith('"')) {
      await flush();
      table = known.find((name) => JSON.stringify(name) === line);
      if (!table) throw damaged(path, `it names the table ${line.slice(0, 64)}`);
    } else if (table && line.startsWith("{")) {
      batch.push(line);
      batchBytes += line.length;
      if (batchBytes >= LIMITS.pageBytes) await flush();
    }
  }
  await flush();
  await migrate(sql);
  return rows;
}
