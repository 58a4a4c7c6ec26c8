import type { SeatSummary } from "../../api/gen/rigmesh/v1/seats.js";
import { SeatRpc } from "../../api/services.js";
import { formatProblem } from "../../platform/files/problem.js";
import { type Call, type Route, route } from "../../platform/grpc/route.js";
import type { SeatWork } from "./directory.js";
import type { Seats } from "./seats.js";
import { checkSeatSeen } from "./seen.js";
import { findSource } from "./source.js";
import { type JobChecker, validateRig } from "./validate.js";

/** Another machine's environment would be wrong here, so a remote or unattended start uses the node's. */
function environment(sent: Record<string, string>, call: Call): NodeJS.ProcessEnv {
  return call.peer || Object.keys(sent).length === 0 ? process.env : sent;
}

export function seatRoutes(
  seats: Seats,
  work: SeatWork,
  spending: (seat: string) => Partial<SeatSummary>,
  jobs: JobChecker,
): Route[] {
  const { registry, lifecycle, overview } = seats;
  return [
    route(SeatRpc.up, async (request, call) => {
      const options = { ...request, env: environment(request.env, call), work };
      if (request.all) return { rigs: await lifecycle.restoreAll(options) };
      const source = findSource(registry, request.target, request.directory, request.cwd);
      source.warnings.push(...(await jobs.check(source, options.env, "error")).map(formatProblem));
      return { rigs: [await lifecycle.up(source, options)] };
    }),
    route(SeatRpc.down, (request) => lifecycle.down(request.name, request.delete)),
    route(SeatRpc.restart, ({ seat, env, fresh }, call) =>
      lifecycle.restart(seat, { fresh, env: environment(env, call) }, () =>
        checkSeatSeen(seats.monitor, seat, call.caller),
      ),
    ),
    route(SeatRpc.validate, (request, call) => validateRig(request, environment(request.env, call), jobs)),
    route(SeatRpc.listRigs, async ({ rig }) => ({ rigs: await overview.rigs(rig) })),
    route(SeatRpc.listSeats, async ({ rig }) => ({
      seats: (await overview.seats(rig, work)).map((seat) => Object.assign(seat, spending(seat.canonicalSessionName))),
    })),
    route(SeatRpc.whoami, (_request, call) => overview.whoami(call.caller.seat, work)),
    route(SeatRpc.capture, ({ seat, lines }) => overview.capture(seat, lines)),
  ];
}
