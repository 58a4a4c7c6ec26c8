import { and, eq, lt, sql } from "drizzle-orm";
import type { Caller } from "../../api/caller.js";
import { isDatabaseOutage, refusalOnly } from "../../api/errors.js";
import type { ChangeItemRequest } from "../../api/gen/rigmesh/v1/queue.js";
import { checkId } from "../../api/names.js";
import { isOpen } from "../../api/vocabulary.js";
import { chunks } from "../../base/collections.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import type { Pipe } from "../../platform/grpc/route.js";
import { archiveRows, type Retention } from "../../platform/store/archive.js";
import type { Store } from "../../platform/store/store.js";
import type { Schedule, Timer } from "../../platform/timer/timer.js";
import { Borrowing } from "./borrowing.js";
import { type CancelOptions, cancelRemoteItem } from "./cancel.js";
import { type Changed, type ChangeOrder, changeFrom, changeItems } from "./change.js";
import { type Create, createItemOperation } from "./create.js";
import { actOnDue } from "./due.js";
import { findItem } from "./find.js";
import { itemNotFound } from "./item.js";
import type { ItemStore } from "./item-store.js";
import { Lending } from "./lending.js";
import { claimNextOperation, type Next } from "./next.js";
import { passOutcomesBack } from "./outcome.js";
import { registerItemRecords } from "./peer-sync.js";
import { holdAfterRestore, holdUnblocked } from "./places.js";
import { passOnStrays, sweepStrays } from "./strays.js";
import { type ItemRow, items } from "./tables.js";
import { Turns } from "./turns.js";

const ORDERS_AT_ONCE = 1000;

function skipRefusal(error: unknown): void {
  if (isDatabaseOutage(refusalOnly(error))) throw error;
}

export const itemRetention: Retention = (tx, cutoff) =>
  archiveRows(tx, items, and(sql`closed_at is not null`, lt(items.closedAt, cutoff)), items.closedAt);

/** The queue's verbs, and the loop that ends items whose time has run out. */
export class Queue {
  readonly create: Create;
  readonly next: Next;
  readonly lending: Lending;
  readonly borrowing: Borrowing;
  /** Makes any change, also one that callers have no verb for. */
  readonly apply: (order: ChangeOrder) => Promise<Changed>;
  readonly #expiry: Schedule;
  readonly #turns: Turns;
  readonly #recount: Loop;
  readonly #sweep: Loop;

  constructor(
    private readonly store: Store,
    readonly itemStore: ItemStore,
    timer: Timer,
    log: Log,
  ) {
    this.create = createItemOperation(store, itemStore);
    this.lending = new Lending(store, itemStore);
    this.borrowing = new Borrowing(store, itemStore);
    this.next = claimNextOperation(store, itemStore, this.borrowing);
    this.apply = store.operation(
      (tx, orders: ChangeOrder[]) => changeItems(tx, itemStore, orders),
      ({ pipe }) => pipe,
    );
    registerItemRecords(itemStore, this.borrowing);
    this.#turns = new Turns(store, itemStore, timer);
    itemStore.onChange.push((tx, changes) => passOutcomesBack(tx, itemStore, changes));
    this.#expiry = timer.schedule("item expiry", () => this.#expire());
    itemStore.onChange.push((tx, changes) => {
      for (const { after } of changes) {
        const { state, expiresAt } = after;
        if (state === "pending" && expiresAt !== null) tx.afterCommit(() => this.#expiry.dueAt(expiresAt));
      }
    });
    const { layouts } = itemStore.seats;
    itemStore.followUps.push((tx, changes) => holdUnblocked(tx, itemStore, changes));
    itemStore.followUps.push((tx, changes) => passOnStrays(tx, itemStore, changes));
    this.#sweep = new Loop("stray items", log, () => store.write((tx) => sweepStrays(tx, itemStore)));
    layouts.on("change", () => this.#sweep.wake());
    const { restoredAtSeq, bootIds } = itemStore.mesh.self;
    let isRestored = Boolean(restoredAtSeq) && !bootIds;
    this.#recount = new Loop("queue counts", log, async () => {
      await store.write(async (tx) => {
        if (isRestored) await holdAfterRestore(tx, itemStore);
        await itemStore.counts.recount(tx);
      });
      isRestored = false;
      if (layouts.all().length > 0) this.#sweep.wake();
      itemStore.pending.notifyAll();
      this.#expiry.scan();
      this.#turns.schedule.scan();
    });
    store.on("recover", () => this.#recount.wake());
    this.#recount.wake();
  }

  async stop(): Promise<void> {
    await this.#recount.stop();
    await this.#sweep.stop();
    await this.#expiry.stop();
    await this.#turns.schedule.stop();
  }

  change(request: ChangeItemRequest, caller: Caller, pipe?: Pipe): Promise<Changed> {
    if (caller.inSeat) this.itemStore.messages.guard.resetChain(caller.seat);
    return this.apply({ id: request.id, change: changeFrom(request), caller, pipe });
  }

  /** In as many commits as the items' size calls for. An order that is refused is skipped, as its item has changed since. */
  async applyAll(orders: ChangeOrder[]): Promise<void> {
    for (const some of chunks(orders, ORDERS_AT_ONCE))
      await Promise.all(some.map((order) => this.apply(order).then(() => {}, skipRefusal)));
  }

  /**
   * Cancels an item that lives on another host, also while that host is away. Resolves to our copy, which is still
   * open if the host has not confirmed within `waitMs`.
   */
  async cancelRemote(id: string, caller: Caller, waitMs: number, options: CancelOptions): Promise<ItemRow> {
    const asked = await this.store.write((tx) => cancelRemoteItem(tx, this.itemStore, id, caller, options));
    if (!isOpen(asked.state) || !(await this.itemStore.mesh.link(asked.host).reach(waitMs))) return asked;
    const closed = await this.itemStore.progress.until([id], waitMs, undefined, async () => {
      const copy = await this.require(id);
      return isOpen(copy.state) ? undefined : copy;
    });
    // If it was handed off first, the cancel follows the work. If it ended otherwise, asking again gives the refusal.
    const tooLate = closed && closed.state !== "canceled" && closed.handedOffTo === null;
    return tooLate ? this.cancelRemote(id, caller, 0, options) : (closed ?? asked);
  }

  /** Also finds an archived item. */
  async find(id: string): Promise<ItemRow | undefined> {
    return findItem(this.store.db, checkId(id));
  }

  async require(id: string): Promise<ItemRow> {
    const item = await this.find(id);
    if (!item) throw itemNotFound(id);
    return item;
  }

  #expire(): Promise<number | null | undefined> {
    const expiring = and(sql`state = 'pending' and expires_at is not null`, eq(items.host, this.itemStore.self));
    return this.store.write((tx) =>
      actOnDue(tx, items.expiresAt, expiring, (due) =>
        this.itemStore.record(
          tx,
          due.map((item) => this.itemStore.automatic(tx, item, { verb: "expire" })),
        ),
      ),
    );
  }
}
