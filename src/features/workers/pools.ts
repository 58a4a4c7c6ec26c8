import { and, asc, eq, or, sql } from "drizzle-orm";
import { groupBy } from "../../base/collections.js";
import { anyOf, prepared } from "../../platform/store/database.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Schedule, Timer } from "../../platform/timer/timer.js";
import type { Notice } from "../messages/notices.js";
import { isTakeable } from "../queue/item.js";
import type { ItemChange, ItemStore } from "../queue/item-store.js";
import { nudgeFor } from "../queue/notices.js";
import { type ItemRow, items } from "../queue/tables.js";

const here = eq(items.host, sql.placeholder("self"));

const claimants = prepared((db) =>
  db
    .selectDistinct({ seat: items.claimedBy })
    .from(items)
    .where(
      and(anyOf(items.destination, "destinations"), sql`state = 'in-progress'`, or(here, sql`follower is not null`)),
    ),
);

const mostUrgent = prepared((db) =>
  db
    .select()
    .from(items)
    .where(and(eq(items.destination, sql.placeholder("pool")), sql`state = 'pending' and fetching is null`, here))
    .orderBy(asc(items.urgency), asc(items.seq))
    .limit(1),
);

/** The seat whose claim this change ends. */
function freed({ before, after }: ItemChange): string | undefined {
  return (before?.state === "in-progress" && after.state !== "in-progress" && before.claimedBy) || undefined;
}

/**
 * Nudges for pools that supervision does not watch; workers ask for their items. A new item goes to the free replica,
 * on any host, whose last nudge is longest ago. If every replica has a claim, the first to finish is nudged.
 */
export class PoolNudger {
  readonly #lastNudged = new Map<string, number>();
  #nudges = 0;
  /** By pool: replicas on other hosts that have become free, as when their host has come back. */
  readonly #reported = new Map<string, string[]>();
  readonly #schedule: Schedule;

  constructor(
    store: Store,
    private readonly itemStore: ItemStore,
    timer: Timer,
  ) {
    itemStore.onChange.push((tx, changes) => this.#follow(tx, changes));
    this.#schedule = timer.schedule("pools' nudges", async () => {
      for (const [pool, seats] of this.#reported) {
        await store.write((tx) => this.#nudge(tx, pool, [], seats));
        if (this.#reported.get(pool) === seats) this.#reported.delete(pool);
      }
      return undefined;
    });
    itemStore.remoteReplicas.on("change", (pool, seats) => {
      if (seats.length === 0 || !this.#poolOf(pool)) return;
      this.#reported.set(pool, [...(this.#reported.get(pool) ?? []), ...seats]);
      this.#schedule.scan();
    });
  }

  stop(): Promise<void> {
    return this.#schedule.stop();
  }

  /** The pool behind a destination, if this host nudges its replicas in turn. */
  #poolOf(destination: string): string | undefined {
    const { self, seats } = this.itemStore;
    const { pool, refusal, watched, runtime } = this.itemStore.member(destination) ?? {};
    if (!pool || refusal || watched || runtime === "worker") return undefined;
    return (seats.layouts.hostOf(pool) ?? self) === self ? pool : undefined;
  }

  #becamePending({ before, after }: ItemChange): boolean {
    const { self } = this.itemStore;
    return isTakeable(after, self) && !isTakeable(before, self) && !after.quiet;
  }

  async #follow(tx: Transaction, changes: ItemChange[]): Promise<void> {
    const { self } = this.itemStore;
    const relevant = changes.filter(
      (change) =>
        (change.after.host === self || change.after.follower) && (this.#becamePending(change) || freed(change)),
    );
    for (const [destination, alike] of groupBy(relevant, ({ after }) => after.destination)) {
      const pool = this.#poolOf(destination);
      const offered = alike.filter((change) => destination === pool && this.#becamePending(change));
      const finished = alike.flatMap((change) => freed(change) ?? []);
      if (pool) await this.#nudge(tx, pool, offered, finished);
    }
  }

  async #nudge(tx: Transaction, pool: string, offered: ItemChange[], finished: string[]): Promise<void> {
    const { seats, self, remoteReplicas } = this.itemStore;
    const replicas = seats.replicas(pool).map(({ name }) => name);
    const remote = remoteReplicas.of(pool).filter(({ able }) => able);
    const claimed = await claimants(tx.db).execute({ destinations: [pool, ...replicas], self });
    const running = [
      ...replicas.filter((name) => seats.blocker(name) === undefined),
      ...remote.map(({ seat }) => seat),
    ];
    const busy = new Set([...claimed, ...remote.filter(({ hasClaim }) => hasClaim)].map(({ seat }) => seat));
    // If no replica runs, a stopped one is nudged, and gets the nudge when it starts.
    const free = (running.length > 0 ? running : replicas)
      .filter((name) => !busy.has(name))
      .sort((a, b) => (this.#lastNudged.get(a) ?? 0) - (this.#lastNudged.get(b) ?? 0));

    const notices: Notice[] = [];
    const nudge = (to: string, item: ItemRow): void => {
      notices.push(...nudgeFor(item).map((notice) => ({ ...notice, to, seq: undefined })));
      tx.afterCommit(() => this.#lastNudged.set(to, ++this.#nudges));
    };
    for (const [turn, change] of offered.entries()) {
      const others = free.filter((name) => name !== freed(change));
      const to = others[turn % others.length];
      if (to) nudge(to, change.after);
    }
    const rested = free.filter((name) => finished.includes(name));
    const [waiting] = rested.length > 0 ? await mostUrgent(tx.db).execute({ pool, self }) : [];
    if (waiting && !offered.some(({ after }) => after.id === waiting.id)) for (const to of rested) nudge(to, waiting);
    await remoteReplicas.notify(tx, pool, notices);
  }
}
