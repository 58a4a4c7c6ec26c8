import { ChatRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Store } from "../../platform/store/store.js";
import type { Seats } from "../seats/seats.js";
import { Chatrooms } from "./chatrooms.js";

export function chatRoutes({ store, seats }: { store: Store; seats: Seats }): Route[] {
  const rooms = new Chatrooms(store, (rig) => seats.registry.requireRig(rig));
  return [
    route(ChatRpc.post, (request, call) => rooms.post(request, call.caller)),
    route(ChatRpc.read, (request, call) => rooms.read(request, call.signal)),
    route(ChatRpc.topic, async ({ rig }) => ({ line: await rooms.topic(rig) })),
  ];
}
