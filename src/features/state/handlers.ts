import { isoTime } from "../../api/rpc.js";
import { StateRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { State } from "./state.js";

export function stateRoutes({ state }: { state: State }): Route[] {
  return [
    route(StateRpc.put, (request, call) => state.put(request, call.caller)),
    route(StateRpc.read, async (request) => {
      const { rows, next } = await state.read(request);
      const entries = rows.map((row) => ({
        ...row,
        timestamp: isoTime(row.at),
        author: row.author ?? undefined,
      }));
      return { entries, next };
    }),
  ];
}
