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
  readonly #moved = new Waiters();
  readonly #retries = new Waiters();

  constructor(private readonly mergeStore: MergeStore) {
    mergeStore.onChange.push((tx, { rig }) => tx.afterCommit(() => this.#moved.notify(rig)));
  }

  isLanding(rig: string, id: string): boolean {
    return this.#holders.get(rig) === id;
  }

  /** Resolves, to the function that ends the turn, once `id` is first. One that is not in line goes before all. */
  async take(rig: string, id: string, signal?: AbortSignal): Promise<() => void> {
    const isFree = async (): Promise<true | undefined> => {
      if (this.#holders.has(rig) || !this.#isFirst(rig, id)) return undefined;
      this.#holders.set(rig, id);
      return true;
    };
    while (!(await this.#moved.until([rig], Number.POSITIVE_INFINITY, signal, isFree))) signal?.throwIfAborted();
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
