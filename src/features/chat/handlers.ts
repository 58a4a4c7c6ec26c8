import { notRelayed } from "../../api/remote.js";
import { ChatRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Store } from "../../platform/store/store.js";
import type { Mesh } from "../hosts/mesh.js";
import type { Seats } from "../seats/seats.js";
import { Chatrooms, draftOf } from "./chatrooms.js";
import { RemotePosts } from "./peer-sync.js";

export function chatRoutes({ store, mesh, seats }: { store: Store; mesh: Mesh; seats: Seats }): Route[] {
  const { layouts, registry } = seats;
  const rooms = new Chatrooms(store);
  const remote = new RemotePosts(store, mesh, layouts, rooms);
  layouts.on("change", (rig) => rooms.wake(rig));

  /** The rig's home, if that is another host. */
  function homeElsewhere(rig: string): string | undefined {
    const home = layouts.get(rig)?.home;
    if (home === undefined) registry.requireRig(rig);
    return home === layouts.self ? undefined : home;
  }

  return [
    route(ChatRpc.post, (request, { caller, peer }) => {
      const home = homeElsewhere(request.rig);
      const draft = draftOf(request, caller);
      if (home && peer) throw notRelayed(layouts.self, home);
      return home ? remote.post(draft, home) : rooms.post(draft);
    }),
    route(ChatRpc.read, (request, { signal }, forward) => {
      const home = homeElsewhere(request.rig);
      return home ? forward(home) : rooms.read(request, signal, () => layouts.homeOf(request.rig) !== layouts.self);
    }),
    route(ChatRpc.topic, async ({ rig }, _call, forward) => {
      const home = homeElsewhere(rig);
      return home ? forward(home) : { line: await rooms.topic(rig) };
    }),
  ];
}
