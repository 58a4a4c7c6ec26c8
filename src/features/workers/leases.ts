import { and, eq, isNotNull, type SQL } from "drizzle-orm";
import { nodeCaller } from "../../api/caller.js";
import type { Claim } from "../../api/gen/rigmesh/v1/workers.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import type { Store } from "../../platform/store/store.js";
import { changeItems } from "../queue/change.js";
import type { ItemStore } from "../queue/item-store.js";
import { type ItemRow, items } from "../queue/tables.js";

/** If this process was the one held up, the renewals that came meanwhile get this long to be read. */
const GRACE_MS = 500;

interface Held {
  attempt: number;
  ms: number;
  endsAt: number;
  overdue: boolean;
}

/** The items that one worker holds, or that any does. */
export function heldBy(holder?: string): SQL | undefined {
  return and(eq(items.state, "in-progress"), holder === undefined ? isNotNull(items.holder) : eq(items.holder, holder));
}

/**
 * The clocks of workers' claims. They are in memory only, so a renewal writes nothing, and time for which the node or
 * its database was away is never held against a worker.
 */
export class Leases {
  readonly #held = new Map<string, Held>();
  readonly #clock: Loop;
  #loaded = false;

  constructor(
    private readonly store: Store,
    private readonly itemStore: ItemStore,
    log: Log,
  ) {
    this.#clock = new Loop("worker leases", log, () => (this.#loaded ? this.#lapse() : this.#load()));
    itemStore.onChange.push((tx, changes) =>
      tx.afterCommit(() => {
        for (const { before, after } of changes) {
          if (after.state === "in-progress") this.#begin(after);
          else if (before?.holder) this.#held.delete(after.id);
        }
      }),
    );
    store.on("lose", () => {
      this.#loaded = false;
    });
    store.on("recover", () => this.#clock.wake());
    this.#clock.wake();
  }

  get size(): number {
    return this.#held.size;
  }

  /** Gives the claims that have ended. */
  renew(claims: Claim[]): Claim[] {
    if (!this.#loaded) return [];
    return claims.filter(({ id, attempt }) => {
      const held = this.#held.get(id);
      if (held?.attempt !== attempt) return true;
      held.endsAt = performance.now() + held.ms;
      held.overdue = false;
      return false;
    });
  }

  stop(): Promise<void> {
    return this.#clock.stop();
  }

  #begin({ id, attempt, leaseMs: ms }: Pick<ItemRow, "id" | "attempt" | "leaseMs">): void {
    if (ms === null) return;
    this.#held.set(id, { attempt, ms, endsAt: performance.now() + ms, overdue: false });
    this.#clock.wakeIn(ms);
  }

  #load(): Promise<void> {
    return this.store.write(async (tx) => {
      const { id, attempt, leaseMs } = items;
      const rows = await tx.db.select({ id, attempt, leaseMs }).from(items).where(heldBy());
      tx.afterCommit(() => {
        this.#held.clear();
        for (const row of rows) this.#begin(row);
        this.#loaded = true;
      });
    });
  }

  async #lapse(): Promise<void> {
    const now = performance.now();
    const lapsed: Array<[string, Held]> = [];
    for (const [id, held] of this.#held) {
      if (held.endsAt <= now && held.overdue) lapsed.push([id, held]);
      else {
        if (held.endsAt <= now) Object.assign(held, { overdue: true, endsAt: now + GRACE_MS });
        this.#clock.wakeIn(held.endsAt - now);
      }
    }
    if (lapsed.length === 0) return;
    const orders = lapsed.map(([id, { attempt, ms }]) => ({
      id,
      change: { verb: "retry", attempt, note: `The worker was not heard from for ${ms / 1000} s.` } as const,
      caller: nodeCaller(this.itemStore.self),
    }));
    await this.store.write((tx) => changeItems(tx, this.itemStore, orders));
  }
}
