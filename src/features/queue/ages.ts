import { and, eq, lt, sql } from "drizzle-orm";
import type { ItemState } from "../../api/vocabulary.js";
import type { Database } from "../../platform/store/database.js";
import { COPY_URGENCY, items } from "./tables.js";

/**
 * When the item was made that has been here longest, of those in `state` for `destinations`. It asks each of their
 * queues, because the host's oldest open items may be any number of copies.
 */
export async function oldestCreatedAt(
  db: Database,
  destinations: string[],
  state: ItemState,
): Promise<number | undefined> {
  const [oldest] = await db
    .select({ at: sql`created_at`.mapWith(Number) })
    .from(sql`unnest(${sql.param(destinations)}::text[]) seat, ${sql.raw(`generate_series(0, ${COPY_URGENCY - 1})`)} wanted_urgency,
      lateral (select seq, created_at from ${items}
        where destination = seat and state = ${state} and urgency = wanted_urgency order by seq limit 1) head`)
    .orderBy(sql`seq`)
    .limit(1);
  return oldest?.at;
}

export async function countOverdue(db: Database, host: string, now: number): Promise<number> {
  return await db.$count(items, and(eq(items.state, "in-progress"), eq(items.host, host), lt(items.dueAt, now)));
}
