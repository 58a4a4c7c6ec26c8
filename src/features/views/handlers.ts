import { ViewRpc } from "../../api/services.js";
import { OPEN_STATES } from "../../api/vocabulary.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Queue } from "../queue/queue.js";
import type { SeatMonitor } from "../seats/seat-monitor.js";
import type { Seats } from "../seats/seats.js";

interface Dependencies {
  monitor: SeatMonitor;
  seats: Seats;
  queue: Queue;
}

export function viewRoutes({ monitor, seats, queue }: Dependencies): Route[] {
  return [
    route(ViewRpc.map, (request, call) => monitor.map(request, call.signal)),
    route(ViewRpc.screen, (request, call) => monitor.screen(request, call.signal)),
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
