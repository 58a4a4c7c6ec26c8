import { and, eq, isNotNull, isNull, type SQL } from "drizzle-orm";
import { nodeCaller } from "../../api/caller.js";
import type { Claim } from "../../api/gen/rigmesh/v1/workers.js";
import type { Store } from "../../platform/store/store.js";
import type { Schedule, Timer } from "../../platform/timer/timer.js";
import type { ChangeOrder } from "../queue/change.js";
import type { Queue } from "../queue/queue.js";
import { type ItemRow, items } from "../queue/tables.js";

/** After a lease's time is up, renewals that are already on their way get this long to be read. */
const GRACE_MS = 500;
/** A check that comes later than this shows that the node itself was not running, as when the machine slept. */
const PAUSE_MS = 2000;

export interface HeldLease {
  attempt: number;
  ms: number;
  /** On the monotonic clock, so that a step of the time of day does not move it. */
  endsAt: number;
  inGrace: boolean;
}

/** Whether the lease has lapsed at `now`. If its time is up and it has not, this extends it. */
export function hasLapsed(lease: HeldLease, now: number): boolean {
  if (now < lease.endsAt) return false;
  const paused = now - lease.endsAt > PAUSE_MS;
  if (lease.inGrace && !paused) return true;
  lease.inGrace = !paused;
  lease.endsAt = now + (paused ? lease.ms : GRACE_MS);
  return false;
}

/** The items that one worker holds, or that any does. */
export function heldBy(holder?: string): SQL | undefined {
  const held = holder === undefined ? isNotNull(items.holder) : eq(items.holder, holder);
  return and(eq(items.state, "in-progress"), held, isNull(items.fetching));
}

/**
 * When workers' claims lapse. The times are in memory only, so a renewal writes nothing, and time for which the node or
 * its database was away never counts against a worker.
 */
export class Leases {
  readonly #held = new Map<string, HeldLease>();
  readonly #schedule: Schedule;
  #loaded = false;

  constructor(
    private readonly store: Store,
    private readonly queue: Queue,
    timer: Timer,
  ) {
    this.#schedule = timer.schedule("worker leases", async () => {
      if (!this.#loaded) await this.#load();
      return this.#expire();
    });
    queue.itemStore.onChange.push((tx, changes) =>
      tx.afterCommit(() => {
        for (const { before, after } of changes) {
          if (after.state === "in-progress" && after.holder && !after.fetching) this.#begin(after);
          else if (before?.holder) this.#held.delete(after.id);
        }
      }),
    );
    store.on("lose", () => {
      this.#loaded = false;
    });
    this.#schedule.scan();
  }

  get size(): number {
    return this.#held.size;
  }

  /** Returns those of the claims that have ended. */
  renew(claims: Claim[]): Claim[] {
    if (!this.#loaded) return [];
    return claims.filter(({ id, attempt }) => {
      const held = this.#held.get(id);
      if (held?.attempt !== attempt) return true;
      held.endsAt = performance.now() + held.ms;
      held.inGrace = false;
      return false;
    });
  }

  stop(): Promise<void> {
    return this.#schedule.stop();
  }

  #begin({ id, attempt, leaseMs: ms }: Pick<ItemRow, "id" | "attempt" | "leaseMs">): void {
    if (ms === null) return;
    this.#held.set(id, { attempt, ms, endsAt: performance.now() + ms, inGrace: false });
    this.#schedule.dueAt(this.store.clock.now() + ms);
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

  /** Resolves to when the next lease ends. The timer calls it again after a step of the clock. */
  async #expire(): Promise<number> {
    const now = performance.now();
    const orders: ChangeOrder[] = [];
    let nextEndsAt = Number.POSITIVE_INFINITY;
    for (const [id, held] of this.#held) {
      if (hasLapsed(held, now)) {
        const note = `The worker was not heard from for ${held.ms / 1000} s.`;
        orders.push({
          id,
          change: { verb: "retry", attempt: held.attempt, note },
          caller: nodeCaller(this.queue.itemStore.self),
        });
      } else nextEndsAt = Math.min(nextEndsAt, held.endsAt);
    }
    await this.queue.applyAll(orders);
    return this.store.clock.now() + (nextEndsAt - performance.now());
  }
}
