import { SupervisionRpc } from "../../api/services.js";
import { type Route, route } from "../../platform/grpc/route.js";
import type { Supervision } from "./supervision.js";

export function supervisionRoutes({ supervision }: { supervision: Supervision }): Route[] {
  return [
    route(SupervisionRpc.interrupt, async ({ seat, text }, { caller }) => ({
      sessionName: seat,
      host: supervision.parts.itemStore.self,
      interrupted: await supervision.interrupt(seat, caller, text),
    })),
  ];
}
