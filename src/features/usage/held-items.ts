import { append } from "../../base/collections.js";
import type { ItemRow } from "../queue/tables.js";

/** A response is read a moment after it came, when its item may already be closed. */
const REMEMBERED_CLAIMS = 50;

interface Claim {
  item: string;
  from: number;
  to?: number;
}

/** Which items each seat that spends holds, and held lately. */
export class HeldItems {
  readonly #claims = new Map<string, Claim[]>();

  /** `seat` has, or had until this change, the claim on `item`. */
  changed(seat: string, { id, state, claimedBy }: Pick<ItemRow, "id" | "state" | "claimedBy">, time: number): void {
    const claims = this.#claims.get(seat) ?? [];
    const open = claims.find(({ item, to }) => item === id && to === undefined);
    const holds = state === "in-progress" && claimedBy === seat;
    if (holds && !open) append(this.#claims, seat, { item: id, from: time });
    if (holds || !open) return;
    open.to = time;
    const kept = claims.filter(({ to }, index) => to === undefined || index >= claims.length - REMEMBERED_CLAIMS);
    this.#claims.set(seat, kept);
  }

  /** Ends the claims on all other items, whose closing an outage may have hidden. */
  keepOnly(items: Set<string>, time: number): void {
    for (const claim of [...this.#claims.values()].flat()) if (!items.has(claim.item)) claim.to ??= time;
  }

  /** Of the items that the seat held at a time, the one that it took last. */
  at(seat: string, time: number): string | undefined {
    return this.#claims.get(seat)?.findLast(({ from, to = time }) => from <= time && time <= to)?.item;
  }

  /** The item that the seat's next response will count for. */
  now(seat: string): string | undefined {
    return this.#claims.get(seat)?.findLast(({ to }) => to === undefined)?.item;
  }

  forget(seat: string): void {
    this.#claims.delete(seat);
  }
}
