import { randomUUID } from "node:crypto";
import type { Caller } from "../../api/caller.js";
import { silent } from "../../api/client/hosts.js";
import { attempt, RigError } from "../../api/errors.js";
import { BorrowRequest } from "../../api/gen/rigmesh/v1/pools.js";
import { splitTriple } from "../../api/names.js";
import { PoolRpc } from "../../api/services.js";
import { Waiters } from "../../base/waiters.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { loadItems } from "./item.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import type { ItemRow } from "./tables.js";
import type { Change } from "./transitions.js";

/** A frozen home looks linked for some seconds, and the seat's own items must not wait that long. */
const ASK_MS = 3000;
/** For the items and their files. What comes later goes back, and is here at once when it is next asked for. */
const ARRIVAL_MS = 20_000;
const UNWANTED: Change = { verb: "unclaim", note: "Whoever asked for it had stopped waiting when it arrived." };

/** Whether a replica of this host has claimed the item at its home, and nothing else has happened since it arrived. */
function isFreshLoan({ host, history, state }: ItemRow, self: string): boolean {
  const [claim, move] = history.at(-1)?.verb === "receive" ? history.slice(-3) : history.slice(-2);
  if (host !== self || state !== "in-progress" || move?.verb !== "move" || claim?.verb !== "claim") return false;
  return splitTriple(claim.actorSession).host === self;
}

/** On a replica's host: claims items of a pool whose home is elsewhere. */
export class Borrowing {
  /** By ticket: the items that have come for a call which still waits. */
  readonly #tickets = new Map<string, Set<string>>();
  readonly #arrivals = new Waiters();

  constructor(
    private readonly store: Store,
    private readonly itemStore: ItemStore,
  ) {
    itemStore.followUps.push((tx, changes) => {
      const moved = changes.filter(({ after }) => after.follower !== null);
      return moved.length > 0 ? this.#follow(tx, moved) : undefined;
    });
    // A home that has restarted has forgotten who waits.
    const askAgain = (): void => void (itemStore.seats.layouts.all().length > 0 && itemStore.pending.notifyAll());
    itemStore.mesh.on("link", askAgain);
    itemStore.seats.layouts.on("change", askAgain);
  }

  /** The caller's pool and its home, if that is another host. A worker may go by the pool's own name. */
  poolOf({ seat, host }: Caller): { pool: string; home: string } | undefined {
    const { self, seats } = this.itemStore;
    const layout = host === self ? seats.layouts.of(seat) : undefined;
    if (!layout || layout.home === self) return undefined;
    const pool = seats.find(seat)?.pool ?? layout.replicas(seat)[0]?.pool;
    return pool === undefined ? undefined : { pool, home: layout.home };
  }

  arrived(ticket: string, id: string): void {
    this.#tickets.get(ticket)?.add(id);
  }

  /** Resolves to the items once they are here with their files. It rejects if the home refuses, or cannot be asked. */
  async borrow(home: string, wanted: Partial<BorrowRequest>, signal: AbortSignal): Promise<ItemRow[]> {
    const { store, itemStore } = this;
    const ticket = randomUUID();
    const arrived = new Set<string>();
    this.#tickets.set(ticket, arrived);
    const deadline = AbortSignal.timeout(ASK_MS);
    let failure: unknown;
    try {
      const request = BorrowRequest.fromPartial({ ticket, ...wanted });
      const { ids } = await itemStore.mesh.ask(home, PoolRpc.borrow, request, deadline);
      if (ids.length > 0)
        await this.#arrivals.until(ids, ARRIVAL_MS, signal, async () => {
          const rows = ids.every((id) => arrived.has(id)) ? await loadItems(store.db, ids) : undefined;
          const isOnItsWay = (id: string): boolean => {
            const row = rows?.get(id);
            return row?.host !== itemStore.self || (row.fetching === true && row.state === "in-progress");
          };
          return ids.some(isOnItsWay) ? undefined : true;
        });
    } catch (error) {
      failure = deadline.aborted && RigError.from(error).code === "canceled" ? silent(home) : error;
    }
    if (arrived.size === 0) this.#tickets.delete(ticket);
    // In a write, so that each item either is this call's or finds that nobody waits for it.
    const rows =
      arrived.size === 0
        ? []
        : await store
            .write((tx) => this.#collect(tx, ticket, arrived, signal))
            .finally(() => this.#tickets.delete(ticket));
    if (failure && rows.length === 0) throw failure;
    return rows;
  }

  async #collect(tx: Transaction, ticket: string, ids: Set<string>, signal: AbortSignal): Promise<ItemRow[]> {
    const { itemStore } = this;
    this.#tickets.delete(ticket);
    const stored = await loadItems(tx.db, [...ids]);
    const rows = [...ids].flatMap((id) => stored.get(id) ?? []);
    const ready = rows.filter((row) => !row.fetching && isFreshLoan(row, itemStore.self));
    if (!signal.aborted) return ready;
    await itemStore.record(
      tx,
      ready.map((row) => itemStore.automatic(tx, row, UNWANTED)),
    );
    return [];
  }

  async #follow(tx: Transaction, changes: ItemChange[]): Promise<void> {
    const { itemStore } = this;
    tx.afterCommit(() => {
      for (const { after } of changes) this.#arrivals.notify(after.id);
    });
    const latest = new Map(changes.map(({ after }) => [after.id, after]));
    const loans = [...latest.values()].filter((row) => !row.fetching && isFreshLoan(row, itemStore.self));
    const ended = loans.flatMap((row) => {
      const member = itemStore.member(row.destination);
      // A home that has no replica may not have known the schema.
      const fault = member && attempt(() => itemStore.checkBody(row, member));
      if (fault instanceof RigError)
        return itemStore.automatic(tx, row, { verb: "reconcile", state: "failed", note: fault.message });
      const isWanted = [...this.#tickets.values()].some((ids) => ids.has(row.id));
      return isWanted ? [] : itemStore.automatic(tx, row, UNWANTED);
    });
    await itemStore.record(tx, ended);
  }
}
