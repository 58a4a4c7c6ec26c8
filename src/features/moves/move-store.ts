import { EventEmitter } from "node:events";
import { eq } from "drizzle-orm";
import { indexBy } from "../../base/collections.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Arrival, Departure, Move } from "./machine.js";
import { moves } from "./tables.js";

/** This host's moves, in memory, kept equal to their table. `change` follows the commit. */
export class MoveStore extends EventEmitter<{ change: [move: Move] }> {
  /** Called inside the transaction. There is no `after` for a move that has ended. */
  readonly onChange: Array<(tx: Transaction, before: Move | undefined, after: Move | undefined) => void> = [];
  #moves = new Map<string, Move>();

  constructor(private readonly store: Store) {
    super();
  }

  load(): Promise<void> {
    return this.store.write(async (tx) => {
      const stored = (await tx.db.select().from(moves)).map(({ move }) => move);
      tx.afterCommit(() => {
        const before = [...this.#moves.values()];
        this.#moves = indexBy(stored, ({ id }) => id);
        for (const move of [...before, ...stored]) this.emit("change", move);
      });
    });
  }

  /** No move is under way. */
  get isEmpty(): boolean {
    return this.#moves.size === 0 || this.underWay().length === 0;
  }

  get(id: string): Move | undefined {
    return this.#moves.get(id);
  }

  underWay(): Array<Departure | Arrival> {
    return [...this.#moves.values()].filter((move) => move.step !== "expected");
  }

  /** The move that holds a seat or a home on this host. */
  holding(name: string): Departure | Arrival | undefined {
    if (this.#moves.size === 0) return undefined;
    return this.underWay().find(
      ({ step, names }) => !["sent", "leaving", "confirming"].includes(step) && names.includes(name),
    );
  }

  /** With all that is staged in `tx`. */
  async read(tx: Transaction, id: string): Promise<Move | undefined> {
    return (await tx.db.select().from(moves).where(eq(moves.id, id)))[0]?.move;
  }

  /** Stores `after`, or with none deletes `before`. */
  put(tx: Transaction, before: Move | undefined, after: Move | undefined): void {
    const move = after ?? before;
    if (!move) return;
    tx.delete(moves, move.id);
    if (after) tx.insert(moves, { id: move.id, move });
    for (const hook of this.onChange) hook(tx, before, after);
    tx.afterCommit(() => {
      if (after) this.#moves.set(move.id, after);
      else this.#moves.delete(move.id);
      this.emit("change", move);
    });
  }

  /** As `put`, with `also` in the same commit, unless the stored move has left the step that `move` is at. */
  save(move: Move, next: Move | undefined, also?: (tx: Transaction) => Promise<void> | void): Promise<void> {
    return this.store.write(async (tx) => {
      const stored = await this.read(tx, move.id);
      if (stored?.step !== move.step) return;
      this.put(tx, stored, next);
      await also?.(tx);
    });
  }

  /** Stores what `change` makes of a move, if it makes anything. */
  async change(tx: Transaction, id: string, change: (move: Move) => Move | undefined): Promise<boolean> {
    const stored = await this.read(tx, id);
    const next = stored && change(stored);
    if (next) this.put(tx, stored, next);
    return next !== undefined;
  }
}
