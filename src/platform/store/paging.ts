import { getTableColumns, type SQL, type SQLWrapper, sql } from "drizzle-orm";
import type { PgColumn, PgTable } from "drizzle-orm/pg-core";
import { RigError } from "../../api/errors.js";
import { LIMITS } from "../../api/limits.js";

export const MOST_ROWS_A_PAGE = 1000;

export interface Page<Row> {
  rows: Row[];
  /** The `seq` to go on from, if there may be more. */
  next: number | undefined;
}

/**
 * The one rule for a page, in SQL: rows are taken in order until they hold `bytes`, so the first always is. This selects
 * `key` of those rows of `candidates`, a query with a column `size`. Large values beyond the page are never read.
 */
export function withinBytes(
  key: SQL,
  candidates: SQL,
  order: SQL,
  bytes: SQLWrapper = sql.raw(String(LIMITS.pageBytes)),
): SQL {
  return sql`select ${key} from (
    select *, sum(size) over (order by ${order} rows unbounded preceding) - size as earlier from (${candidates}) head
  ) totals where earlier < ${bytes}`;
}

/** The same rule, for what is in memory already. `usedBytes` of the page are taken by something else. */
export function takePage<Row>(rows: Row[], sizeOf: (row: Row) => number, usedBytes = 0): Row[] {
  let [count, bytes] = [0, usedBytes];
  for (const row of rows) {
    if (bytes >= LIMITS.pageBytes) break;
    bytes += sizeOf(row);
    count++;
  }
  return rows.slice(0, count);
}

/** The bytes of text in a row of `table`, which PostgreSQL knows without reading them. */
export function storedSize(table: PgTable): SQL {
  const large = Object.values(getTableColumns(table)).filter((column) => /^(text|bytea)$/.test(column.getSQLType()));
  return sql.raw(["0", ...large.map(({ name }) => `coalesce(octet_length("${name}"), 0)`)].join(" + "));
}

/** Narrows `where` to a page of at most `limit` rows in `seq` order, and any that share the last one's `seq`. */
export function firstPage(
  table: PgTable & { seq: PgColumn; size?: PgColumn },
  where: SQL | undefined,
  limit: number | SQLWrapper,
  order: "asc" | "desc" = "asc",
): SQL {
  const by = sql.raw(`seq ${order}`);
  const size = table.size ? sql`size` : storedSize(table);
  const head = sql`select seq, ${size} as size from ${table} where ${where} order by ${by} limit ${limit}`;
  return order === "asc"
    ? sql`${where} and ${table.seq} <= (${withinBytes(sql`max(seq)`, head, by)})`
    : sql`${where} and ${table.seq} >= (${withinBytes(sql`min(seq)`, head, by)})`;
}

export function pageOf<Row extends { seq: number; size: number }>(rows: Row[], limit: number): Page<Row> {
  const full = rows.length >= limit || rows.reduce((sum, row) => sum + row.size, 0) >= LIMITS.pageBytes;
  return { rows, next: full ? rows.at(-1)?.seq : undefined };
}

/** A limit of 0 asks for as many as fit. */
export function pageLimit(asked: number): number {
  return Math.min(asked || MOST_ROWS_A_PAGE, MOST_ROWS_A_PAGE);
}

export type PageSource<Row> = (from: number | undefined, limit: number) => Promise<Page<Row>>;

/** Pages through several sources, one after the other, under one opaque cursor. */
export async function pageThrough<Row>(
  sources: PageSource<Row>[],
  request: { cursor?: string | undefined; limit: number },
): Promise<{ entries: Row[]; next: string | undefined }> {
  const [, first, seq] = /^(\d+):(\d*)$/.exec(request.cursor ?? "0:") ?? [];
  if (first === undefined)
    throw new RigError("invalid_argument", "That is not a cursor.", "Pass a page's `next` as it is.");
  const entries: Row[] = [];
  for (const [index, source] of sources.entries()) {
    if (index < Number(first)) continue;
    const page = await source(index === Number(first) && seq ? Number(seq) : undefined, pageLimit(request.limit));
    entries.push(...page.rows);
    if (page.next !== undefined) return { entries, next: `${index}:${page.next}` };
  }
  return { entries, next: undefined };
}
