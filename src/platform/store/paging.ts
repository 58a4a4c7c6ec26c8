import { type SQL, type SQLWrapper, sql } from "drizzle-orm";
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
 * Narrows `where` to its first rows in `seq` order: `limit` of them, or fewer if their `size` fills a page, and any
 * that share the last one's `seq`. Large values beyond the page are never read.
 */
export function firstPage(
  table: PgTable & { seq: PgColumn; size: PgColumn },
  where: SQL | undefined,
  limit: number | SQLWrapper,
  order: "asc" | "desc" = "asc",
): SQL {
  const [within, last, direction] = (order === "asc" ? ["<=", "max", order] : [">=", "min", order]).map(sql.raw);
  return sql`${where} and ${table.seq} ${within} (
    select ${last}(seq) from (
      select seq, sum(size) over (order by seq ${direction} rows unbounded preceding) - size as earlier
      from (select seq, size from ${table} where ${where} order by seq ${direction} limit ${limit}) head
    ) totals where earlier < ${sql.raw(String(LIMITS.pageBytes))})`;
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
