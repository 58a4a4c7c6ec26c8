import { and, eq, inArray, sql } from "drizzle-orm";
import type { Caller } from "../../api/caller.js";
import { attempt, RigError } from "../../api/errors.js";
import type { Database } from "../../platform/store/database.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { dropRecords } from "../hosts/outbox.js";
import { GUARD_PREFIX, type LoopGuard } from "./loop-guard.js";
import { findMessage, IS_OPEN, IS_PARKED, notFound, oldestPage } from "./mailbox.js";
import type { MessageStore } from "./message-store.js";
import { bounce } from "./notices.js";
import { MESSAGE, MESSAGE_WITH_FILES } from "./records.js";
import { type Message, messages } from "./tables.js";

/** Lets one parked message go, or all of them in order. Resolves to how many went. */
export async function releaseMessages(
  { store, messageStore, guard }: { store: Store; messageStore: MessageStore; guard: LoopGuard },
  id: string | undefined,
  caller: Caller,
): Promise<number> {
  if (!caller.operator) {
    throw new RigError(
      "unauthorized",
      "A seat cannot release held messages.",
      "Ask the operator: `rig send human@host TEXT`.",
    );
  }
  let released = 0;
  for (let more = true; more; ) {
    const page = await store.write(async (tx) => {
      const one = id === undefined ? undefined : await findMessage(tx.db, id);
      if (id !== undefined && !one) throw notFound(id);
      const parked = await oldestPage(tx.db, and(IS_PARKED, one && eq(messages.key, one.key)));
      await placeAgain(tx, messageStore, parked.rows);
      await syncGuard(tx, guard);
      return parked;
    });
    released += page.rows.length;
    more = page.next !== undefined;
  }
  return released;
}

/** Holds exactly the seats that still have a message parked by the guard. */
export async function syncGuard(tx: Transaction, guard: LoopGuard): Promise<void> {
  const rows = await tx.db
    .selectDistinct({ seat: messages.senderSeat, reason: messages.reason })
    .from(messages)
    .where(IS_PARKED);
  const holds = new Map(rows.flatMap(({ seat, reason }) => (reason?.startsWith(GUARD_PREFIX) ? [[seat, reason]] : [])));
  for (const hook of guard.onSync) hook(tx, holds);
  tx.afterCommit(() => guard.keepOnly(holds));
}

/** A released message is placed anew, behind whatever its seat has received meanwhile. */
export async function placeAgain(tx: Transaction, messageStore: MessageStore, parked: Message[]): Promise<void> {
  const failed: Message[] = [];
  const going = parked.filter((message) => {
    const error = attempt(() => messageStore.check(message));
    if (error) failed.push(messageStore.advance(tx, message, { status: "failed", reason: error.message }));
    else tx.delete(messages, message.key);
    return !error;
  });
  for (const message of going) messageStore.place(tx, { ...message, seq: tx.seq(), chain: 0, updatedAt: tx.now });
  await bounce(tx, messageStore, failed);
}

/** After a restore: whatever was undelivered in the backup may have arrived since, so a person must let it go. */
export async function parkUndelivered(db: Database): Promise<number> {
  const reason = "restored from a backup, and may have been delivered since";
  for (const kind of [MESSAGE, MESSAGE_WITH_FILES]) await dropRecords(db, kind);
  const { count } = await db
    .update(messages)
    .set({ stage: "parked", status: "held", reason, recordSeq: null })
    .where(
      and(
        IS_OPEN,
        inArray(messages.stage, ["due", "fetching", "handing", "away"]),
        sql`(stage <> 'away' or status = 'queued')`,
      ),
    );
  return count;
}
