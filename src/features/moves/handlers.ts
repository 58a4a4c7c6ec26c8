import { needsManage } from "../../api/remote.js";
import { MoveRpc } from "../../api/services.js";
import { KeyedMutex } from "../../base/mutex.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Moves } from "./moves.js";
import { isExpected } from "./peer-sync.js";
import { depart, expect, move } from "./request.js";
import { namesIn, stage } from "./target.js";

export function moveRoutes({ moves }: { moves: Moves }): Route[] {
  const { context } = moves;
  const { seats, mesh } = context;
  /** A source that was restarted offers again while its first offer is still being fetched. */
  const staging = new KeyedMutex();
  return [
    route(MoveRpc.move, async (request, call) => ({ moved: await move(moves, request, call) })),
    route(MoveRpc.expect, async (request, { peer }) => {
      seats.layouts.requireControl(request.rig, peer);
      await expect(context, request);
      return {};
    }),
    route(MoveRpc.depart, async (request, { peer, signal }) => {
      seats.layouts.requireControl(request.rig, peer);
      return { moved: await depart(moves, request, signal) };
    }),
    route(MoveRpc.stage, async (handover, { peer = mesh.self }) => {
      const names = namesIn(handover);
      if (names.length === 0 || !names.every((name) => isExpected(context.moves.get(name), peer.id)))
        throw needsManage(mesh.self.id, peer.id);
      await staging.run(handover.rig, () => stage(context, handover, peer.id));
      return {};
    }),
  ];
}
