import { and, gt, lt, type SQL } from "drizzle-orm";
import type { PgColumn } from "drizzle-orm/pg-core";

/** The keys that begin with `parent/`, as a range that an index serves. `0` is the character after `/`. */
export function keysUnder(key: PgColumn, parent: string): SQL | undefined {
  return and(gt(key, `${parent}/`), lt(key, `${parent}0`));
}
