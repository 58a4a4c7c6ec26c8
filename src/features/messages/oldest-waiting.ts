import { and, asc, ne } from "drizzle-orm";
import type { Database } from "../../platform/store/database.js";
import { IS_OPEN } from "./mailbox.js";
import { messages } from "./tables.js";

/** When the first of the messages that are queued or held was sent. */
export async function oldestWaitingAt(db: Database): Promise<number | undefined> {
  const [oldest] = await db
    .select({ at: messages.sentAt })
    .from(messages)
    .where(and(IS_OPEN, ne(messages.stage, "unsure")))
    .orderBy(asc(messages.seq))
    .limit(1);
  return oldest?.at;
}
