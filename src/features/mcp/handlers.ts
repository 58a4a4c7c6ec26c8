import { McpRpc } from "../../api/services.js";
import { Masker } from "../../base/masker.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Store } from "../../platform/store/store.js";
import type { Seats } from "../seats/seats.js";
import type { McpClient } from "./client.js";
import { directCall } from "./direct-call.js";

interface Dependencies {
  store: Store;
  seats: Seats;
  mcp: McpClient;
}

export function mcpRoutes({ store, seats, mcp }: Dependencies): Route[] {
  return [
    route(McpRpc.callTool, async (request, { caller, signal }) => {
      const call = await directCall(store.db, seats.registry, request, caller);
      return { resultJson: new Masker(call.server.secrets).json(await mcp.call({ ...call, signal })) };
    }),
  ];
}
