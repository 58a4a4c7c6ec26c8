import { and, asc, eq, sql } from "drizzle-orm";
import { groupBy } from "../../base/collections.js";
import { anyOf, prepared } from "../../platform/store/database.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Notice } from "../messages/notices.js";
import type { ItemChange, ItemStore } from "../queue/item-store.js";
import { nudgeFor } from "../queue/notices.js";
import { type ItemRow, items } from "../queue/tables.js";

const here = eq(items.host, sql.placeholder("self"));

const claimants = prepared((db) =>
  db
    .selectDistinct({ seat: items.claimedBy })
    .from(items)
    .where(and(anyOf(items.destination, "destinations"), sql`state = 'in-progress'`, here)),
);

const mostUrgent = prepared((db) =>
  db
    .select()
    .from(items)
    .where(and(eq(items.destination, sql.placeholder("pool")), sql`state = 'pending'`, here))
    .orderBy(asc(items.urgency), asc(items.seq))
    .limit(1),
);

function becamePending({ before, after }: ItemChange): boolean {
  return after.state === "pending" && before?.state !== "pending" && !after.quiet;
}

/** The seat whose claim this change ends. */
function freed({ before, after }: ItemChange): string | undefined {
  return (before?.state === "in-progress" && after.state !== "in-progress" && before.claimedBy) || undefined;
}

/**
 * Nudges for pools that supervision does not watch; workers ask for their items. A new item goes to the free replica
 * whose last nudge is longest ago. If every replica has a claim, the first to finish is nudged.
 */
export function poolNudger(itemStore: ItemStore): (tx: Transaction, changes: ItemChange[]) => Promise<void> {
  const { seats, self } = itemStore;
  const lastNudged = new Map<string, number>();
  let nudges = 0;

  const forPool = async (tx: Transaction, pool: string, changes: ItemChange[]): Promise<Notice[]> => {
    const replicas = seats.replicas(pool).map(({ name }) => name);
    const claimed = await claimants(tx.db).execute({ destinations: [pool, ...replicas], self });
    const running = replicas.filter((name) => seats.blocker(name) === undefined);
    // If no replica runs, a stopped one is nudged, and gets the nudge when it starts.
    const free = (running.length > 0 ? running : replicas)
      .filter((name) => !claimed.some(({ seat }) => seat === name))
      .sort((a, b) => (lastNudged.get(a) ?? 0) - (lastNudged.get(b) ?? 0));

    const notices: Notice[] = [];
    const nudge = (to: string, item: ItemRow): void => {
      notices.push(...nudgeFor(item).map((notice) => ({ ...notice, to, seq: undefined })));
      tx.afterCommit(() => lastNudged.set(to, ++nudges));
    };
    const offered = changes.filter((change) => change.after.destination === pool && becamePending(change));
    for (const [turn, change] of offered.entries()) {
      const others = free.filter((name) => name !== freed(change));
      const to = others[turn % others.length];
      if (to) nudge(to, change.after);
    }
    const finished = free.filter((name) => changes.some((change) => freed(change) === name));
    const [waiting] = finished.length > 0 ? await mostUrgent(tx.db).execute({ pool, self }) : [];
    if (waiting && !offered.some(({ after }) => after.id === waiting.id)) for (const to of finished) nudge(to, waiting);
    return notices;
  };

  return async (tx, changes) => {
    const relevant = changes.filter((change) => change.after.host === self && (becamePending(change) || freed(change)));
    for (const [destination, alike] of groupBy(relevant, ({ after }) => after.destination)) {
      const member = itemStore.member(destination);
      if (member?.pool && !member.refusal && !member.watched)
        await itemStore.messages.notify(tx, await forPool(tx, member.pool, alike));
    }
  };
}
