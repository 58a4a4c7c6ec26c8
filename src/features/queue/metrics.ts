import { ITEM_STATES, OPEN_STATES } from "../../api/vocabulary.js";
import { groupBy } from "../../base/collections.js";
import { type Instruments, type Reading, secondsSince } from "../../platform/metrics/instruments.js";
import type { Store } from "../../platform/store/store.js";
import type { Identity } from "../hosts/identity.js";
import { countOverdue, oldestCreatedAt } from "./ages.js";
import type { Queue } from "./queue.js";

interface Dependencies {
  queue: Queue;
  self: Identity;
  store: Store;
}

/** Copies of items that live elsewhere are left out, so that a sum over hosts counts each item once. */
export function queueMetrics(make: Instruments, { queue: { itemStore }, self, store }: Dependencies): void {
  make.gauge({ name: "rig_queue_items", help: "Open items that live on this host.", label: "state" }, () =>
    OPEN_STATES.map((state): Reading => [state, itemStore.counts.count(state)]),
  );
  make.gauge({ name: "rig_queue_oldest_age_seconds", help: "Age of the oldest open item.", label: "state" }, () =>
    Promise.all(
      OPEN_STATES.map(async (state): Promise<Reading> => {
        const destinations = itemStore.counts.destinations(state);
        return [state, destinations.length && secondsSince(await oldestCreatedAt(store.db, destinations, state))];
      }),
    ),
  );
  make.gauge(
    { name: "rig_queue_overdue_items", help: "Claimed items past their tier's deadline." },
    () => itemStore.counts.count("in-progress") && countOverdue(store.db, self.id, store.clock.now()),
  );

  const transitions = make.counter(
    { name: "rig_queue_transitions_total", help: "Times that an item entered a state.", label: "state" },
    ITEM_STATES,
  );
  itemStore.onChange.push((tx, changes) =>
    tx.afterCommit(() => {
      const entered = changes.filter(({ before, after }) => after.host === self.id && before?.state !== after.state);
      for (const [state, alike] of groupBy(entered, ({ after }) => after.state))
        transitions.inc({ state }, alike.length);
    }),
  );
}
