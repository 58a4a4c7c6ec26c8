import { and, asc, eq, sql } from "drizzle-orm";
import type { AwaitedEnded } from "../../api/gen/rigmesh/v1/queue.js";
import { OPERATOR } from "../../api/names.js";
import { groupBy } from "../../base/collections.js";
import { MOST_ROWS_A_PAGE, pageOf } from "../../platform/store/paging.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { selectRows } from "../../platform/store/whole-rows.js";
import type { Schedule, Timer } from "../../platform/timer/timer.js";
import { isOver } from "./awaited.js";
import { actOnDue } from "./due.js";
import { ITS_TURN, isWaiting, LOOP_GUARD, loadItems, nextLook, REMOVED_HOST } from "./item.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import { AWAITED_ENDED } from "./records.js";
import { type ItemRow, items, type WaitRow } from "./tables.js";
import type { Change } from "./transitions.js";
import { isWatchedHere } from "./turn-left.js";
import { closedBlockers, unblockDependents, unblockOf } from "./unblock.js";
import { pageWhere } from "./unreachable.js";
import { Waits, waitsOf } from "./waits.js";

/** Of the items that one closing sets free. Any more, and all that their failure sets off, follow in later commits. */
const IN_THE_SAME_COMMIT = 20;

/** Lets items go when their turn has come, and wakes the owners who asked for it. Only an item's own host does either. */
export class Turns {
  readonly schedule: Schedule;
  readonly #waits: Waits;
  #reviewing = false;

  constructor(
    store: Store,
    private readonly itemStore: ItemStore,
    timer: Timer,
  ) {
    this.#waits = new Waits(itemStore);
    this.schedule = timer.schedule("item turns", () => store.write((tx) => this.#wakeDue(tx)));
    itemStore.followUps.unshift(async (tx, changes) =>
      this.#reviewLater(tx, await unblockDependents(tx, itemStore, changes)),
    );
    itemStore.followUps.push((tx, changes) => this.#follow(tx, changes));
    itemStore.mesh.membership.beforeRemove.push((tx, peerId, seq) => this.#hostRemoved(tx, peerId, seq));
    itemStore.mesh.handlers.register(AWAITED_ENDED, {
      receive: async (tx, peer, arrivals) => {
        const reports = arrivals.map(({ record }) => record);
        await this.#reviewSoon(tx, await this.#waits.reported(tx, peer.id, reports));
        await this.#unblockMoved(tx, peer.id, reports);
        return arrivals.map(() => undefined);
      },
    });
  }

  async #follow(tx: Transaction, changes: ItemChange[]): Promise<void> {
    const { self } = this.itemStore;
    const awaited = await this.#waits.awaited(tx);
    const created: ItemRow[] = [];
    const left: ItemRow[] = [];
    const over: ItemRow[] = [];
    for (const { before, after } of changes) {
      if (after.wakeAt !== null && after.host === self) this.#arm(tx, after.wakeAt);
      if (before ? !isWaiting(before) && isWaiting(after) : isWaiting(after)) created.push(after);
      else if (before && isWaiting(before) && !isWaiting(after)) left.push(after);
      else if (before && before.host !== after.host && isWaiting(after)) await this.#waits.move(tx, after);
      if (awaited.has(after.id) && isOver(after)) over.push(after);
    }
    if (left.length > 0)
      await this.#waits.remove(
        tx,
        left.map(({ id }) => id),
      );
    if (over.length > 0) await this.#reviewSoon(tx, await this.#waits.ended(tx, over));
    if (created.length === 0) return;
    await this.#waits.add(tx, created);
    await this.#review(
      tx,
      created.filter(({ host }) => host === self),
    );
  }

  /** The host that an item has come from watches the item that it is blocked on. */
  async #unblockMoved(tx: Transaction, peerId: string, reports: AwaitedEnded[]): Promise<void> {
    const { itemStore } = this;
    const blockers = new Set(reports.map(({ id, awaited }) => `${id}/${awaited}`));
    const ids = reports.map(({ id }) => id);
    const freed = [...(await loadItems(tx.db, ids)).values()].filter(
      (item) =>
        item.host === itemStore.self && item.follower === peerId && blockers.has(`${item.id}/${item.blockedOn}`),
    );
    await itemStore.record(
      tx,
      freed.map((item) => itemStore.automatic(tx, item, { verb: "unblock", note: `${item.blockedOn} has closed.` })),
    );
  }

  /** An item here whose wait can no longer end is left to the operator. One on another host fails, and its source is told. */
  async #hostRemoved(tx: Transaction, peerId: string, afterSeq: number): Promise<number | undefined> {
    const { itemStore } = this;
    const why = `Nothing more will be heard of that, because ${peerId} was removed.`;
    const waiting = pageWhere(and(sql`state = 'blocked'`, eq(items.blockedOn, ITS_TURN)), afterSeq);
    const page = await selectRows(tx.db, items, { where: waiting, orderBy: [asc(items.seq)] });
    const waits = (
      await waitsOf(
        tx.db,
        page.map(({ id }) => id),
      )
    ).filter(({ sourceHost }) => sourceHost === itemStore.self || sourceHost === peerId);
    const stranded = new Map<string, string>();
    for (const alike of groupBy(waits, ({ sourceHost, awaited }) => `${sourceHost} ${awaited}`).values()) {
      const [first] = alike;
      if (!first || (await isWatchedHere(tx, itemStore, first.sourceHost, first.awaited))) continue;
      for (const wait of alike) {
        if (wait.host === itemStore.self) stranded.set(wait.item, `It was to come after ${wait.awaited}. ${why}`);
        else this.#waits.giveUp(tx, wait, why);
      }
    }
    const rows = page.filter(({ id }) => stranded.has(id));
    await itemStore.record(
      tx,
      rows.map((item) =>
        itemStore.automatic(tx, item, { verb: "block", blockedOn: REMOVED_HOST, note: stranded.get(item.id) }),
      ),
    );
    return pageOf(page, MOST_ROWS_A_PAGE).next;
  }

  async #reviewSoon(tx: Transaction, waiting: string[]): Promise<void> {
    const later = [...new Set(waiting)];
    const now = later.splice(0, this.#reviewing ? 0 : IN_THE_SAME_COMMIT);
    this.#reviewLater(tx, later);
    await this.#review(
      tx,
      [...(await loadItems(tx.db, now)).values()].sort((a, b) => a.seq - b.seq),
    );
  }

  /** The time is stored with the commit that calls for it, so a crash loses none of them. */
  #reviewLater(tx: Transaction, ids: string[]): void {
    for (const id of ids) tx.update(items, id, { wakeAt: tx.now });
    if (ids.length > 0) this.#arm(tx, tx.now);
  }

  async #review(tx: Transaction, rows: ItemRow[]): Promise<void> {
    if (rows.length === 0) return;
    const waits = groupBy(
      await waitsOf(
        tx.db,
        rows.map(({ id }) => id),
      ),
      ({ item }) => item,
    );
    const closed = await closedBlockers(tx.db, rows);
    const changes = rows.flatMap((item) => {
      const change = isWaiting(item)
        ? this.#verdict(item, waits.get(item.id) ?? [], tx.now)
        : (unblockOf(item, closed) ?? wakeOf(item));
      if (change) return this.itemStore.automatic(tx, item, change);
      const wakeAt = isWaiting(item) ? nextLook(item, tx.now) : null;
      if (wakeAt !== item.wakeAt) tx.update(items, item.id, { wakeAt });
      if (wakeAt !== null) this.#arm(tx, wakeAt);
      return [];
    });
    const outer = this.#reviewing;
    this.#reviewing = true;
    await this.itemStore.record(tx, changes).finally(() => (this.#reviewing = outer));
  }

  #verdict({ turn, expiresAt, hops, destination }: ItemRow, waits: WaitRow[], now: number): Change | undefined {
    const failed = waits.find(({ failure }) => failure !== null);
    if (failed) return { verb: "abandon", note: `It was to come after ${failed.awaited}. ${failed.failure}` };
    if (expiresAt !== null && expiresAt <= now) return { verb: "expire" };
    if (waits.length > 0 || (turn?.notBefore ?? 0) > now) return undefined;
    const loops = hops !== null && destination !== OPERATOR && this.itemStore.messages.guard.holdsItem(hops);
    return loops ? { verb: "block", blockedOn: LOOP_GUARD } : { verb: "release" };
  }

  #arm(tx: Transaction, timeMs: number): void {
    tx.afterCommit(() => this.schedule.dueAt(timeMs));
  }

  #wakeDue(tx: Transaction): Promise<number | null | undefined> {
    const waking = and(sql`wake_at is not null`, eq(items.host, this.itemStore.self));
    return actOnDue(tx, items.wakeAt, waking, (due) => this.#review(tx, due));
  }
}

/** Nothing else would end a wait for something external. A question or another item still has to end by itself. */
function wakeOf({ state, blockedOn, wakeAt }: ItemRow): Change | undefined {
  if (state !== "blocked" || wakeAt === null) return undefined;
  if (!blockedOn?.startsWith("external:")) return { verb: "wake" };
  return { verb: "unblock", note: `The time to wake has come. It was blocked on ${blockedOn}.` };
}
