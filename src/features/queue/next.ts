import { and, asc, eq, lt, type SQL, sql } from "drizzle-orm";
import type { Caller } from "../../api/caller.js";
import { refusalOnly } from "../../api/errors.js";
import { LIMITS } from "../../api/limits.js";
import { groupBy } from "../../base/collections.js";
import { BATCH_BYTES, splitIfLarge } from "../../platform/store/batch-size.js";
import { prepared } from "../../platform/store/database.js";
import { pageLimit, withinBytes } from "../../platform/store/paging.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { preparedRows } from "../../platform/store/whole-rows.js";
import { isClear } from "../attachments/attachments.js";
import type { Borrowing } from "./borrowing.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import { COPY_URGENCY, type ItemRow, items } from "./tables.js";
import { type Actor, type Lease, transition } from "./transitions.js";

const ASK_AGAIN_MS = 1000;

interface Claimant {
  actor: Actor;
  count: number;
  signal: AbortSignal;
  lease: Lease | undefined;
}

const mostUrgentWhere = (clear?: SQL) => {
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
  return preparedRows(items, {
    where: sql`id = any(array(${withinBytes(sql`id`, head, sql`urgency, seq`, sql.placeholder("bytes"))}))`,
    orderBy: [asc(items.urgency), asc(items.seq)],
  });
};

const mostUrgent = mostUrgentWhere();
const mostUrgentClear = mostUrgentWhere(
  and(
    sql`fetching is null`,
    isClear({
      seq: "items.seq",
      toSeat: "items.destination",
      fromSeat: "items.source_seat",
      fromHost: "items.source_host",
    }),
  ),
);

const withNothingPending = prepared((db) =>
  db
    .select({ name: sql<string>`name` })
    .from(sql`unnest(${sql.placeholder("names")}::text[]) name`)
    .where(
      sql`(select urgency from ${items} where destination = name and state = 'pending' order by urgency limit 1) is null`,
    ),
);

/** The pending items of a seat or pool, in the order that they are taken. */
export function firstInLine(
  { db, now }: Pick<Transaction, "db" | "now">,
  { attachments }: ItemStore,
  destination: string,
  count: number,
  bytes: number,
): Promise<ItemRow[]> {
  return (attachments.mayBeFetching ? mostUrgentClear : mostUrgent)(db).execute({ destination, now, count, bytes });
}

function queuesOf({ seat, pool }: Actor): string[] {
  return pool === undefined ? [seat] : [seat, pool];
}

async function claimNext(tx: Transaction, itemStore: ItemStore, claimants: Claimant[]): Promise<ItemRow[][]> {
  // Nothing is claimed for a caller that has gone.
  const present = claimants.filter(({ signal, actor }) => !signal.aborted && !itemStore.takesNoWork(actor.seat));
  const demand = groupBy(
    present.flatMap((claimant) => queuesOf(claimant.actor).map((destination) => ({ destination, claimant }))),
    ({ destination }) => destination,
  );
  // Each replica of a pool also has a queue of its own, which is nearly always empty.
  if (demand.size > 2)
    for (const { name } of await withNothingPending(tx.db).execute({ names: [...demand.keys()] })) demand.delete(name);
  const queues = new Map(
    await Promise.all(
      [...demand].map(async ([destination, wants]): Promise<[string, ItemRow[]]> => {
        const count = wants.reduce((sum, { claimant }) => sum + claimant.count, 0);
        const bytes = Math.min(wants.length * LIMITS.pageBytes, BATCH_BYTES);
        const rows = await firstInLine(tx, itemStore, destination, count, bytes);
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
    const claim = { verb: "claim", lease: claimant.lease } as const;
    const mine = present.includes(claimant) ? queuesOf(claimant.actor).map((name) => queues.get(name) ?? []) : [];
    for (let bytes = 0; claimed.length < claimant.count && bytes < LIMITS.pageBytes; ) {
      const before = mine.sort(byHead)[0]?.shift();
      if (!before) break;
      const after = transition(before, claim, claimant.actor, tx.now);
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

export function claimNextOperation(store: Store, itemStore: ItemStore, borrowing: Borrowing): Next {
  const take = store.operation((tx, claimants: Claimant[]) => claimNext(tx, itemStore, claimants));

  /** The items of a pool on another host that come before the seat's own. If the home is away, there are none. */
  async function borrow({ actor, count, signal, lease }: Claimant, waits: boolean): Promise<ItemRow[]> {
    const { pool, home = "" } = borrowing.poolOf(actor) ?? {};
    if (!pool || itemStore.mesh.findLink(home)?.state !== "up") return [];
    const at = { db: store.db, now: store.clock.now() };
    const isAny = itemStore.counts.count("pending", actor.seat) > 0;
    const [own] = isAny ? await firstInLine(at, itemStore, actor.seat, 1, 1) : [];
    const aheadOf = own && { urgency: own.urgency, createdAtMs: own.createdAt };
    const wanted = { pool, seat: actor.seat, count, aheadOf, lease, waits };
    const rows = await borrowing.borrow(home, wanted, signal).catch(refusalOnly);
    if (Array.isArray(rows)) return rows;
    // The home may have failed to note that someone waits.
    if (waits) setTimeout(() => itemStore.pending.notify(pool), ASK_AGAIN_MS).unref();
    return [];
  }

  return async (caller, count, waitMs, signal, lease) => {
    // A peer's seat has its items on its own host. The operator of a peer with `manage` claims as this host's.
    if (caller.host !== itemStore.self && !caller.operator) return [];
    const claimant = { actor: itemStore.actor(caller), count: pageLimit(count || 1), signal, lease };
    const claimed = await itemStore.pending.until(queuesOf(claimant.actor), waitMs, signal, async () => {
      const borrowed = borrowing.poolOf(caller) ? await borrow(claimant, waitMs > 0) : [];
      const rows = borrowed.length > 0 ? borrowed : await take(claimant);
      return rows.length > 0 ? rows : undefined;
    });
    if (claimed && caller.inSeat) itemStore.messages.guard.resetChain(caller.seat);
    return claimed ?? [];
  };
}
