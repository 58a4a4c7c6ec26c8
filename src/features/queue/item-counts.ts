import { and, count, eq, inArray } from "drizzle-orm";
import { type ItemState, isOpen, OPEN_STATES } from "../../api/vocabulary.js";
import { ensure } from "../../base/collections.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { type ItemRow, items } from "./tables.js";

/** How many open items live here, kept in memory so that `ps` and the metrics never count rows. */
export class ItemCounts {
  /** By state, and then by destination. The empty name has the sum. */
  #counts = new Map<ItemState, Map<string, number>>();

  constructor(private readonly self: string) {}

  async recount(tx: Transaction): Promise<void> {
    const rows = await tx.db
      .select({ destination: items.destination, state: items.state, items: count() })
      .from(items)
      .where(and(inArray(items.state, OPEN_STATES), eq(items.host, this.self)))
      .groupBy(items.destination, items.state);
    tx.afterCommit(() => {
      this.#counts = new Map();
      for (const row of rows) this.add({ ...row, host: this.self }, row.items);
    });
  }

  /** For one destination, or for all. */
  count(state: ItemState, destination = ""): number {
    return this.#counts.get(state)?.get(destination) ?? 0;
  }

  open(destination: string): number {
    return OPEN_STATES.reduce((sum, state) => sum + this.count(state, destination), 0);
  }

  /** Those that have an item in `state`. */
  destinations(state: ItemState): string[] {
    return [...(this.#counts.get(state) ?? [])].flatMap(([destination, count]) =>
      destination && count > 0 ? destination : [],
    );
  }

  add({ host, state, destination }: Pick<ItemRow, "host" | "state" | "destination">, change: number): void {
    if (host !== this.self || !isOpen(state)) return;
    const counts = ensure(this.#counts, state, () => new Map());
    for (const name of [destination, ""]) counts.set(name, (counts.get(name) ?? 0) + change);
  }
}
