import { SeatRpc } from "../../api/services.js";
import { type Call, type Route, route } from "../../platform/grpc/route.js";
import type { SeatWork } from "./directory.js";
import type { Seats } from "./seats.js";
import { type JobChecker, validateRig } from "./validate.js";

/** Another machine's environment would be wrong here, so a remote or unattended start uses the node's. */
export function environment(sent: Record<string, string>, call: Call): NodeJS.ProcessEnv {
  return call.peer || Object.keys(sent).length === 0 ? process.env : sent;
}

/** Those that take a whole rig are in ../spanning, since it may be on several hosts. */
export function seatRoutes({ overview }: Seats, work: SeatWork, jobs: JobChecker): Route[] {
  return [
    route(SeatRpc.validate, (request, call) => validateRig(request, environment(request.env, call), jobs)),
    route(SeatRpc.whoami, (_request, call) => overview.whoami(call.caller.seat, work)),
    route(SeatRpc.capture, ({ seat, lines }) => overview.capture(seat, lines)),
  ];
}
