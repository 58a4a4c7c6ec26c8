import { groupBy } from "../../base/collections.js";
import type { SeatWork } from "../seats/directory.js";
import type { Dependencies } from "./context.js";
import { itemsAffected, nameItems } from "./removal.js";
import { claimsOn, queuesOf } from "./work.js";

/** Gives the seats' commands what they say about items. */
export function seatWork({ store, itemStore, seats }: Dependencies): SeatWork {
  return {
    pendingFor: (seat) => itemStore.pendingFor(seat),
    async claims(plans) {
      const queues = [...new Set(plans.flatMap(queuesOf))];
      const claimed = queues.filter((queue) => itemStore.counts.count("in-progress", queue) > 0);
      const rows = claimed.length > 0 ? await claimsOn(store.db, claimed) : [];
      const bySeat = groupBy(rows, ({ claimedBy }) => claimedBy);
      return (seat) => bySeat.get(seat)?.map(({ id }) => id) ?? [];
    },
    async removalNotes({ name, seats: after }) {
      const before = seats.registry.rig(name)?.plan.seats ?? [];
      const roster = seats.layouts.get(name)?.seats.filter(({ host }) => host !== itemStore.self);
      const { returned, orphaned } = await itemsAffected(store.db, itemStore.self, before, after, roster);
      return (seat) => {
        const own = (item: (typeof orphaned)[number]): boolean =>
          queuesOf(seat).includes(item.claimedBy ?? item.destination);
        const [back, lost] = [returned.filter(own), orphaned.filter(own)];
        return [
          ...(back.length > 0 ? [`its pool takes back ${nameItems(back)}`] : []),
          ...(lost.length > 0 ? [`that leaves ${nameItems(lost)} with no owner`] : []),
        ];
      };
    },
  };
}
