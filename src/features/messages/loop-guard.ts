import type { Caller } from "../../api/caller.js";
import { ensure } from "../../base/collections.js";
import type { Transaction } from "../../platform/store/transaction.js";

export interface GuardLimits {
  sendsPerMinute: number;
  chainLength: number;
}

export interface Admission {
  /** Travels with the message. */
  chain: number;
  /** Why the message must wait for a person. */
  hold?: string;
}

export const GUARD_PREFIX = "loop guard: ";

interface SeatRecord {
  sentAt: number[];
  /** The chain of the last message that the seat received. */
  received: number;
  hold?: string | undefined;
}

/** Stops agents that talk in circles. A seat that trips it stays held, which also keeps its messages in order. */
export class LoopGuard {
  /** Called inside a transaction that has let held messages go, with the seats that are still held. */
  readonly onSync: Array<(tx: Transaction, held: ReadonlyMap<string, string>) => void> = [];
  /** By seat: the hops of the last item that it took up. */
  readonly #hops = new Map<string, number>();
  readonly #seats = new Map<string, SeatRecord>();

  constructor(
    private readonly limits: GuardLimits,
    private readonly now: () => number = () => performance.now(),
  ) {}

  /** Counts one send or broadcast. */
  admit(caller: Caller): Admission {
    if (!caller.inSeat) return { chain: 0 };
    const { sendsPerMinute, chainLength } = this.limits;
    const seat = this.#record(caller.seat);
    const chain = seat.received + 1;
    const now = this.now();
    while ((seat.sentAt[0] ?? now) <= now - 60_000) seat.sentAt.shift();
    if (seat.sentAt.length >= sendsPerMinute) seat.hold ??= `${GUARD_PREFIX}over ${sendsPerMinute} sends a minute`;
    if (chain > chainLength) seat.hold ??= `${GUARD_PREFIX}over ${chainLength} messages in a row between agents`;
    if (seat.hold) return { chain, hold: seat.hold };
    seat.sentAt.push(now);
    return { chain };
  }

  /** A person spoke to the seat, or it worked on its queue, so its next message starts a new chain. */
  resetChain(seat: string): void {
    this.recordDelivery(seat, 0);
  }

  /** A person's prompt ends both the chain of messages and the chain of items. */
  resetForPerson(seat: string): void {
    this.resetChain(seat);
    this.#hops.delete(seat);
  }

  tookItem(seat: string, hops: number): void {
    if (hops > 0) this.#hops.set(seat, hops);
    else this.#hops.delete(seat);
  }

  /** The hops of an item that the seat makes now. */
  nextHops(seat: string): number {
    return (this.#hops.get(seat) ?? 0) + 1;
  }

  holdsItem(hops: number): boolean {
    return hops > this.limits.chainLength;
  }

  recordDelivery(seat: string, chain: number): void {
    if (chain > 0 || this.#seats.has(seat)) this.#record(seat).received = chain;
  }

  /** Makes `holds`, which are the senders of what is still parked, the only held seats. The others start afresh. */
  keepOnly(holds: Map<string, string>): void {
    for (const [name, seat] of this.#seats) if (seat.hold && !holds.has(name)) this.#seats.delete(name);
    for (const [name, hold] of holds) this.#record(name).hold = hold;
  }

  #record(seat: string): SeatRecord {
    return ensure(this.#seats, seat, () => ({ sentAt: [], received: 0 }));
  }
}
