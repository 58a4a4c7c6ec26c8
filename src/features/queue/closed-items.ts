import { sql } from "drizzle-orm";
import type { EndedRows } from "../../platform/store/span-sums.js";
import { items } from "./tables.js";

/** Their size is their number. */
export const CLOSED_ITEMS: EndedRows = {
  async reachedAt(db, count, firstAt, lastAt) {
    const [edge] = await db
      .select({ at: items.closedAt })
      .from(items)
      .where(sql`closed_at is not null and closed_at between ${firstAt} and ${lastAt}`)
      .orderBy(items.closedAt)
      .offset(count - 1)
      .limit(1);
    return edge?.at ?? undefined;
  },
  oldestAt: sql`(select min(closed_at) from ${items} where closed_at is not null)`,
};
