import { RigError } from "../../api/errors.js";
import type { RigSummary, SeatSummary } from "../../api/gen/rigmesh/v1/seats.js";
import { SeatRpc } from "../../api/services.js";
import { groupBy, indexBy } from "../../base/collections.js";
import type { Mesh } from "../hosts/mesh.js";
import type { Layout, RosterSeat } from "../layouts/layout.js";
import { notLinked } from "../layouts/lost-hosts.js";

/** A frozen host looks linked for some seconds; this is how long it can hold up the others. */
const ANSWER_TIMEOUT_MS = 2000;

function unknownSeat(rigName: string, { name, host, pod, member, runtime }: RosterSeat, why: string): SeatSummary {
  return {
    ...{ rigName, logicalId: `${pod}.${member}`, canonicalSessionName: name, runtime, host },
    ...{ sessionStatus: "unknown", agentActivity: { state: "unknown" }, pendingWorkCount: 0, heldItems: [] },
    attention: `Nothing is known of ${name}: ${why}`,
  };
}

/** The seats of a rig on all its hosts, in the file's order, given those on this one. */
export async function seatsOfRig(mesh: Mesh, layout: Layout, here: SeatSummary[]): Promise<SeatSummary[]> {
  const ask = async ([host, seats]: [string, RosterSeat[]]): Promise<SeatSummary[]> => {
    if (host === mesh.self.id) return [];
    const signal = AbortSignal.timeout(ANSWER_TIMEOUT_MS);
    const answer =
      mesh.findLink(host)?.state === "down"
        ? undefined
        : await mesh.ask(host, SeatRpc.listSeats, { rig: layout.name, wholeRigs: false }, signal).catch(RigError.from);
    const listed = answer && !(answer instanceof RigError) ? answer.seats : undefined;
    const lacksPart = listed !== undefined || (answer instanceof RigError && answer.code === "rig_not_found");
    const { message, hint } = notLinked(layout, host, mesh.self.id);
    const away = mesh.registry.get(host) ? `${host} is away. See \`rig host doctor ${host}\`.` : `${message} ${hint}`;
    const why = lacksPart ? `${host} does not have it yet.` : away;
    const found = indexBy(listed ?? [], (seat) => seat.canonicalSessionName);
    // The command that attaches to a pane works only on that pane's host.
    return seats.map((seat) => ({
      ...(found.get(seat.name) ?? unknownSeat(layout.name, seat, why)),
      host,
      attachCommand: undefined,
    }));
  };
  const elsewhere = (await Promise.all([...groupBy(layout.seats, ({ host }) => host)].map(ask))).flat();
  const order = new Map(layout.seats.map(({ name }, index) => [name, index]));
  const position = (seat: SeatSummary): number => order.get(seat.canonicalSessionName) ?? order.size;
  return [...here, ...elsewhere].sort((a, b) => position(a) - position(b));
}

export function summarize(layout: Layout, seats: SeatSummary[]): RigSummary {
  const runningCount = seats.filter(({ sessionStatus }) => sessionStatus === "running").length;
  const mayRun = runningCount > 0 || (layout.up && seats.some(({ sessionStatus }) => sessionStatus === "unknown"));
  const whole = runningCount === seats.length && (layout.up || runningCount > 0);
  return {
    name: layout.name,
    status: whole ? "running" : mayRun ? "partial" : "stopped",
    nodeCount: seats.length,
    runningCount,
    attentionCount: seats.filter(({ attention }) => attention).length,
    host: layout.home,
    hosts: layout.workingHosts,
    file: layout.stored.roster.file,
  };
}
