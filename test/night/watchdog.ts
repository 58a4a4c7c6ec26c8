import { setTimeout as sleep } from "node:timers/promises";
import { groupBy } from "../../src/base/collections.js";

/** A night in which no change is taken up and no outage ends for this long is over, however much is left. */
export const STANDSTILL_MS = 90_000;
/** The same for one author with changes left, while the others work. */
const AUTHOR_STANDSTILL_MS = 2 * STANDSTILL_MS;

/** Ends a night as soon as it cannot pass. The checker still gives the verdict. */
export class Watchdog {
  /** By what is counted: the count, and since when it has stood. */
  #counts = new Map();
  #reported = 0;

  constructor(changes, hosts, agents, outages) {
    Object.assign(this, { backlogs: groupBy(changes, ({ author }) => author), hosts, agents, outages });
  }

  /** Resolves to whether `isDone` came true before the night was lost. */
  async until(isDone) {
    const { begun, note } = this.agents;
    for (; !(await isDone()); await sleep(1000)) {
      if (begun.size >= this.#reported + 20) {
        this.#reported += 20;
        console.log(`${this.#reported} changes were taken up.`);
      }
      const why = this.agents.failure ?? this.outages.failed[0] ?? this.hosts.loggedErrors()[0] ?? this.#standstill();
      if (!why) continue;
      note("night", `is lost: ${why}`);
      console.log(`The night is lost: ${why}`);
      return false;
    }
    return true;
  }

  #standstill() {
    const { begun } = this.agents;
    if (this.#ageOf("all", begun.size + this.outages.ended) > STANDSTILL_MS) return "the work stands still";
    for (const [author, changes] of this.backlogs) {
      const left = changes.filter(({ name }) => !begun.has(name)).length;
      if (left > 0 && this.#ageOf(author, left) > AUTHOR_STANDSTILL_MS) return `${author} stands still`;
    }
  }

  #ageOf(key, count) {
    if (this.#counts.get(key)?.count !== count) this.#counts.set(key, { count, since: performance.now() });
    return performance.now() - this.#counts.get(key).since;
  }
}
