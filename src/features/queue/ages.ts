import { and, eq, inArray, lt, sql } from "drizzle-orm";
import { type ItemState, OPEN_STATES } from "../../api/vocabulary.js";
import type { Database } from "../../platform/store/database.js";
import { COPY_URGENCY, items } from "./tables.js";
import { moved, sentBetween } from "./unreachable.js";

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

/** When the oldest open item was made that lives on `host` and has a copy here. It reads none of this host's own. */
export async function oldestCopyAt(db: Database, self: string, host: string): Promise<number | undefined> {
  // `is true` keeps the planner off the index by state, which has every host's items.
  const isOpen = sql`(${inArray(items.state, OPEN_STATES)}) is true`;
  const times: number[] = [];
  for (const there of [sentBetween(self, host), moved("host", host)]) {
    const oldest = db.select({ at: items.createdAt }).from(items).where(and(there, isOpen)).orderBy(items.seq).limit(1);
    for (const { at } of await oldest) times.push(at);
  }
  return times.length > 0 ? Math.min(...times) : undefined;
}

export async function countOverdue(db: Database, host: string, now: number): Promise<number> {
  return await db.$count(items, and(eq(items.state, "in-progress"), eq(items.host, host), lt(items.dueAt, now)));
}
