import { PAGE_EVENTS } from "../../api/client/events.js";
import { isoTime } from "../../api/rpc.js";
import { EventRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { EventLog } from "../../platform/store/events.js";

export function eventRoutes({ events }: { events: EventLog }): Route[] {
  return [
    route(EventRpc.read, async (request, call) => {
      const { kinds, subject, tail, waitMs } = request;
      const after = request.after ?? (await events.tail(tail, request));
      const page = await events.read({ after, kinds, subject, limit: PAGE_EVENTS }, waitMs, call.signal);
      return {
        cursor: page.cursor,
        events: page.events.map(({ seq, at, kind, subject, dataJson }) => ({
          cursor: seq,
          at: isoTime(at),
          kind,
          subject,
          dataJson,
        })),
      };
    }),
  ];
}
