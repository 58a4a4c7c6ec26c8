import { sql } from "drizzle-orm";
import type { PgColumn, PgTable } from "drizzle-orm/pg-core";
import { MIB } from "../../api/limits.js";
import type { Database } from "./database.js";
import { primaryOf } from "./shape.js";

// A batch of small inputs can name large rows. A group commit and a peer's batch are both run again in halves when they
// throw, so these checks bound what such a batch brings into memory.

export const BATCH_BYTES = 4 * MIB;
/** So few rows are not worth a query. */
const FEW_ROWS = 4;

export function splitIfLarge(inputs: number, bytes: number): void {
  if (inputs > 1 && bytes >= BATCH_BYTES) throw new Error("the batch is too large for one commit");
}

/** Call it before loading the rows of `keys`, one for each input. */
export async function splitIfRowsLarge(
  db: Database,
  table: PgTable & { size: PgColumn },
  keys: string[],
): Promise<void> {
  if (keys.length <= FEW_ROWS) return;
  const [total] = await db
    .select({ bytes: sql`coalesce(sum(size), 0)`.mapWith(Number) })
    .from(table)
    .where(sql`${sql.raw(primaryOf(table))} = any(${sql.param(keys)})`);
  splitIfLarge(keys.length, total?.bytes ?? 0);
}
