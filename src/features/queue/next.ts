import { and, asc, eq, lt, type SQL, sql } from "drizzle-orm";
import type { Caller } from "../../api/caller.js";
import { LIMITS } from "../../api/limits.js";
import { groupBy } from "../../base/collections.js";
import { BATCH_BYTES, splitIfLarge } from "../../platform/store/batch-size.js";
import { prepared } from "../../platform/store/database.js";
import { pageLimit, withinBytes } from "../../platform/store/paging.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { isClear } from "../attachments/attachments.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import { COPY_URGENCY, type ItemRow, items } from "./tables.js";
import { type Actor, type Lease, transition } from "./transitions.js";

interface Claimant {
  actor: Actor;
  count: number;
  signal: AbortSignal;
  lease: Lease | undefined;
}

const mostUrgentWhere = (clear?: SQL) =>
  prepared((db) => {
    const pending = and(
      eq(items.destination, sql.placeholder("destination")),
      sql`state = 'pending'`,
      lt(items.urgency, sql.raw(String(COPY_URGENCY))),
      // The expiry loop may be behind, as it is after downtime.
      sql`(expires_at is null or expires_at > ${sql.placeholder("now")})`,
      clear,
    );
    const head = sql`
    select id, size, urgency, seq from ${items} where ${pending} order by urgency, seq limit ${sql.placeholder("count")}`;
    return db
      .select()
      .from(items)
      .where(sql`id = any(array(${withinBytes(sql`id`, head, sql`urgency, seq`, sql.placeholder("bytes"))}))`)
      .orderBy(asc(items.urgency), asc(items.seq));
  });

const mostUrgent = mostUrgentWhere();
const mostUrgentClear = mostUrgentWhere(
  isClear({
    seq: "items.seq",
    toSeat: "items.destination",
    fromSeat: "items.source_seat",
    fromHost: "items.source_host",
  }),
);

function queuesOf({ seat, pool }: Actor): string[] {
  return pool === undefined ? [seat] : [seat, pool];
}

async function claimNext(tx: Transaction, itemStore: ItemStore, claimants: Claimant[]): Promise<ItemRow[][]> {
  // Nothing is claimed for a caller that has gone.
  const present = claimants.filter(({ signal }) => !signal.aborted);
  const demand = groupBy(
    present.flatMap((claimant) => queuesOf(claimant.actor).map((destination) => ({ destination, claimant }))),
    ({ destination }) => destination,
  );
  const query = itemStore.attachments.mayBeFetching ? mostUrgentClear : mostUrgent;
  const queues = new Map(
    await Promise.all(
      [...demand].map(async ([destination, wants]): Promise<[string, ItemRow[]]> => {
        const count = wants.reduce((sum, { claimant }) => sum + claimant.count, 0);
        const bytes = Math.min(wants.length * LIMITS.pageBytes, BATCH_BYTES);
        const rows = await query(tx.db).execute({ destination, now: tx.now, count, bytes });
        splitIfLarge(
          wants.length,
          rows.reduce((sum, { size }) => sum + size, 0),
        );
        return [destination, rows];
      }),
    ),
  );

  const changes: ItemChange[] = [];
  const taken = claimants.map((claimant) => {
    const claimed: ItemRow[] = [];
    const mine = present.includes(claimant) ? queuesOf(claimant.actor).map((name) => queues.get(name) ?? []) : [];
    for (let bytes = 0; claimed.length < claimant.count && bytes < LIMITS.pageBytes; ) {
      const before = mine.sort(byHead)[0]?.shift();
      if (!before) break;
      const after = transition(before, { verb: "claim", lease: claimant.lease }, claimant.actor, tx.now);
      changes.push({ before, after });
      claimed.push(after);
      bytes += after.size;
    }
    return claimed;
  });
  await itemStore.record(tx, changes);
  return taken;
}

/** Puts the queue with the most urgent, oldest item first, and empty ones last. */
function byHead([a]: ItemRow[], [b]: ItemRow[]): number {
  return a && b ? a.urgency - b.urgency || a.seq - b.seq : a ? -1 : 1;
}

export type Next = (
  caller: Caller,
  count: number,
  waitMs: number,
  signal: AbortSignal,
  lease?: Lease,
) => Promise<ItemRow[]>;

export function claimNextOperation(store: Store, itemStore: ItemStore): Next {
  const take = store.operation((tx, claimants: Claimant[]) => claimNext(tx, itemStore, claimants));
  return async (caller, count, waitMs, signal, lease) => {
    // A peer's seat has its items on its own host. The operator of a peer with `manage` claims as this host's.
    if (caller.host !== itemStore.self && !caller.operator) return [];
    const claimant = { actor: itemStore.actor(caller), count: pageLimit(count || 1), signal, lease };
    const claimed = await itemStore.pending.until(queuesOf(claimant.actor), waitMs, signal, async () => {
      const rows = await take(claimant);
      return rows.length > 0 ? rows : undefined;
    });
    if (claimed && caller.inSeat) itemStore.messages.guard.resetChain(caller.seat);
    return claimed ?? [];
  };
}
