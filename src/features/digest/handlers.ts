import { DigestRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Alerts } from "../alerts/alerts.js";
import { listAlerts } from "../alerts/list.js";
import { preview } from "../messages/notices.js";
import type { Usage } from "../usage/usage.js";
import { reportedEvents } from "./events.js";
import { closedItems } from "./items.js";
import { endedRuns } from "./runs.js";
import { type DigestSource, MOST_LINES, type Part } from "./source.js";

const SOURCES: DigestSource[] = [closedItems, endedRuns, reportedEvents];

export function digestRoutes({ alerts, usage }: { alerts: Alerts; usage: Usage }): Route[] {
  const { store, host } = alerts;
  return [
    route(DigestRpc.read, async ({ windowMs }) => {
      const since = store.clock.now() - windowMs;
      const parts: Part[] = [];
      // One after the other: on the embedded database, writes get their turn in between.
      for (const source of SOURCES) parts.push(...(await source(store.db, since, host)));
      const { entries } = await listAlerts(alerts, { limit: MOST_LINES });
      return {
        host,
        parts: parts.filter(({ count }) => count > 0),
        usage: await usage.report("rig", since),
        alerts: entries.map((alert) => ({ ...alert, detail: preview(alert.detail), body: preview(alert.body) })),
        alertCount: [...alerts.definitions.keys()].reduce((sum, code) => sum + alerts.open.count(code), 0),
      };
    }),
  ];
}
