import { indexBy } from "../../base/collections.js";
import type { Layout, RosterSeat } from "../layouts/layout.js";
import type { RigPlan, SeatPlan } from "./spec/plan.js";
import { RUNTIMES } from "./spec/plan.js";
import { DEFAULT_HEARTBEAT_SEC } from "./spec/rig-schema.js";

/** Stands for a seat whose plan has not arrived, so that its messages and items wait rather than being refused. */
function awaited({ name, pod, member, pool, runtime }: RosterSeat, rig: string): SeatPlan {
  return {
    ...{ name, rig, pod, member, pool, logicalId: `${pod}.${member}`, label: member, awaited: true },
    runtime: RUNTIMES.find((known) => known === runtime) ?? "command",
    ...{ cwd: "/", env: {}, permissionPolicy: "default", restorePolicy: "resume_if_possible", worktree: false },
    ...{ heartbeatSec: DEFAULT_HEARTBEAT_SEC, launchAfter: [], startup: [] },
    ...{ guidance: [], skills: [], subagents: [], plugins: [], runtimeResources: [] },
  };
}

/** What `host` runs of a rig that spans hosts. Of two plans for one seat, the later is taken. */
export function partOf(plan: RigPlan, layout: Layout, host: string): RigPlan {
  const plans = indexBy(plan.seats, ({ name }) => name);
  const seats = layout.seatsOn(host).map((seat) => plans.get(seat.name) ?? awaited(seat, layout.name));
  return { ...plan, seats, jobs: layout.home === host ? plan.jobs : undefined };
}

/** The first line of its role, or else its label: what a peer is told of a seat. */
export function rosterSeat({ name, pod, member, runtime, pool, role, label }: SeatPlan, host: string): RosterSeat {
  const line = role?.trim().split("\n")[0] ?? (label === member ? undefined : label);
  return { name, host, pod, member, runtime, pool, role: line };
}

/** All of a rig's seats, on whichever host. */
export function teamOf(plan: RigPlan, layout: Layout | undefined, self: string): RosterSeat[] {
  return layout?.seats ?? plan.seats.map((seat) => rosterSeat(seat, self));
}
