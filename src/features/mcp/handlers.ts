import { McpRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Store } from "../../platform/store/store.js";
import type { McpClient } from "../runs/mcp/client.js";
import { directCall } from "../runs/mcp/direct-call.js";
import type { Seats } from "../seats/seats.js";

interface Dependencies {
  store: Store;
  seats: Seats;
  mcp: McpClient;
}

export function mcpRoutes({ store, seats, mcp }: Dependencies): Route[] {
  return [
    route(McpRpc.callTool, async (request, { caller, signal }) => {
      const call = await directCall(store.db, seats.registry, request, caller);
      return { resultJson: JSON.stringify(await mcp.call({ ...call, signal })) };
    }),
  ];
}
