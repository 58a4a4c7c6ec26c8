import { ViewRpc } from "../../api/services.js";
import { OPEN_STATES } from "../../api/vocabulary.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Store } from "../../platform/store/store.js";
import type { Queue } from "../queue/queue.js";
import type { Seats } from "../seats/seats.js";
import { LiveViews } from "./live-views.js";

interface Dependencies {
  store: Store;
  seats: Seats;
  queue: Queue;
}

export function viewRoutes({ store, seats, queue }: Dependencies): Route[] {
  const live = new LiveViews(seats, store);
  return [
    route(ViewRpc.map, (request, call) => live.map(request, call.signal)),
    route(ViewRpc.screen, (request, call) => live.screen(request, call.signal)),
    route(ViewRpc.counts, () => {
      const { counts } = queue.itemStore;
      const destinations = seats.registry.all().flatMap(({ name, pool }) => (pool ? [name, pool] : [name]));
      return {
        byState: Object.fromEntries(OPEN_STATES.map((state) => [state, counts.count(state)])),
        pendingBySeat: Object.fromEntries(
          destinations.map((name) => [name, counts.count("pending", name)]).filter(([, count]) => count),
        ),
      };
    }),
  ];
}
