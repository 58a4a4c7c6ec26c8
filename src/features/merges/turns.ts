import { ensure } from "../../base/collections.js";
import { Waiters } from "../../base/waiters.js";
import type { MergeStore } from "./merge-store.js";

const IN_LINE = ["checking", "queued", "waiting"];

/** Lets one entry of a rig land at a time, in the order of their submission. */
export class Turns {
  /** By rig: who is landing. */
  readonly #holders = new Map<string, string>();
  /** By rig: the entries that wait for something which holds up no other. */
  readonly #aside = new Map<string, Set<string>>();
  /** By rig: how many that are not entries wait for the turn. */
  readonly #urgent = new Map<string, number>();
  readonly #moved = new Waiters();
  readonly #retries = new Waiters();

  constructor(private readonly mergeStore: MergeStore) {
    mergeStore.onChange.push((tx, { rig }) => tx.afterCommit(() => this.#moved.notify(rig)));
  }

  isLanding(rig: string, id: string): boolean {
    return this.#holders.get(rig) === id;
  }

  /** Resolves, to the function that ends the turn, once the entry is first. */
  take(rig: string, id: string, signal: AbortSignal): Promise<() => void> {
    return this.#take(rig, id, signal, () => !this.#urgent.get(rig) && this.#isFirst(rig, id));
  }

  /** The same before every entry that has not begun. */
  takeNext(rig: string, signal: AbortSignal | undefined): Promise<() => void> {
    const count = (more: number): unknown => this.#urgent.set(rig, (this.#urgent.get(rig) ?? 0) + more);
    count(1);
    return this.#take(rig, "", signal, () => true).finally(() => {
      count(-1);
      this.#moved.notify(rig);
    });
  }

  async #take(rig: string, id: string, signal: AbortSignal | undefined, isDue: () => boolean): Promise<() => void> {
    const tryToTake = async (): Promise<true | undefined> => {
      if (this.#holders.has(rig) || !isDue()) return undefined;
      this.#holders.set(rig, id);
      return true;
    };
    while (!(await this.#moved.until([rig], Number.POSITIVE_INFINITY, signal, tryToTake))) signal?.throwIfAborted();
    return () => {
      if (this.isLanding(rig, id)) this.#holders.delete(rig);
      this.#moved.notify(rig);
    };
  }

  /** Waits before another try. All the rig's entries that wait go on together, which keeps their order. */
  async pause(rig: string, id: string, pauseMs: number, stepAside: boolean, signal: AbortSignal): Promise<void> {
    const watch = this.#retries.watch([rig], pauseMs, signal);
    if (stepAside) ensure(this.#aside, rig, () => new Set()).add(id);
    this.#moved.notify(rig);
    const woken = (await watch.next().finally(watch.close)).length > 0;
    if (!woken) this.retry(rig);
    signal.throwIfAborted();
  }

  retry(rig: string): void {
    this.#aside.delete(rig);
    this.#retries.notify(rig);
  }

  #isFirst(rig: string, id: string): boolean {
    const { self } = this.mergeStore;
    const line = this.mergeStore
      .openIn(rig)
      .filter(
        ({ id, entry }) => entry.host === self && IN_LINE.includes(entry.state) && !this.#aside.get(rig)?.has(id),
      );
    // After a crash, what the check left running is ended before the worktree is used again.
    const first = line.find(({ entry }) => entry.state === "checking") ?? line[0];
    return first?.id === id || !line.some((row) => row.id === id);
  }
}
