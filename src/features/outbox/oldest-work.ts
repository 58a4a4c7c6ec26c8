import { and, asc, eq, min, sql } from "drizzle-orm";
import type { Database } from "../../platform/store/database.js";
import { messages } from "../messages/tables.js";
import { oldestCopyAt, oldestCreatedAt } from "../queue/ages.js";
import { items, itemWaits } from "../queue/tables.js";

/** When the oldest item here was made whose turn only `host` can announce. This host watches that one's other items itself. */
async function oldestWaitFor(db: Database, self: string, host: string): Promise<number | undefined> {
  const unwatched = sql`select item from ${itemWaits} waits
    where host <> source_host and source_host = ${host} and host = ${self} and failure is null
    and not exists (select from ${items} where id = waits.awaited and source_host = ${host} and host = ${self})`;
  const [oldest] = await db
    .select({ at: min(items.createdAt) })
    .from(items)
    .where(sql`id = any(array(${unwatched}))`);
  return oldest?.at ?? undefined;
}

/** When the oldest work that waits for `host` was sent: a message to it, an item there or after one of its, or one of `pools`. */
export async function oldestWork(
  db: Database,
  self: string,
  host: string,
  pools: string[],
): Promise<number | undefined> {
  const [message] = await db
    .select({ at: messages.sentAt })
    .from(messages)
    .where(and(sql`stage = 'away'`, eq(messages.host, host)))
    .orderBy(asc(messages.seq))
    .limit(1);
  const pooled = pools.length > 0 ? await oldestCreatedAt(db, pools, "pending") : undefined;
  const [copied, awaited] = [await oldestCopyAt(db, self, host), await oldestWaitFor(db, self, host)];
  const times = [message?.at, pooled, copied, awaited].filter((at) => at !== undefined);
  return times.length > 0 ? Math.min(...times) : undefined;
}
