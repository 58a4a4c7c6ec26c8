import { needsManage } from "../../api/remote.js";
import { ViewRpc } from "../../api/services.js";
import { OPEN_STATES } from "../../api/vocabulary.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Store } from "../../platform/store/store.js";
import type { Alerts } from "../alerts/alerts.js";
import { loadAlerts, toAlert } from "../alerts/list.js";
import type { Messages } from "../messages/messages.js";
import type { Queue } from "../queue/queue.js";
import type { Seats } from "../seats/seats.js";
import { fateOf } from "./fate.js";
import { readPiece } from "./file-piece.js";
import { LiveViews } from "./live-views.js";

interface Dependencies {
  store: Store;
  seats: Seats;
  queue: Queue;
  messages: Messages;
  alerts: Alerts;
}

export function viewRoutes({ store, seats, queue, messages, alerts }: Dependencies): Route[] {
  const live = new LiveViews(seats, store);
  return [
    route(ViewRpc.map, (request, call) => live.map(request, call.signal)),
    route(ViewRpc.screen, (request, call) => live.screen(request, call.signal)),
    route(ViewRpc.alerts, async ({ id }) => {
      await alerts.ready;
      const rows = await loadAlerts(store.db, [id, ...alerts.about(id)]);
      return { entries: rows.map((row) => toAlert(row, alerts.host)) };
    }),
    route(ViewRpc.fate, ({ id }, { peer }) => {
      if (peer && !peer.manage) throw needsManage(alerts.host, peer.id);
      return fateOf(store, queue, messages, id);
    }),
    route(ViewRpc.file, async (request, { peer }) => {
      if (peer && !peer.manage) throw needsManage(alerts.host, peer.id);
      return { data: await readPiece(queue.itemStore.attachments.files, request) };
    }),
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
