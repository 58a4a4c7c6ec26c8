import { join } from "node:path";
import { noGuidance } from "../../seats/guidance.js";
import type { SeatPlan } from "../../seats/spec/plan.js";
import { SeatWorktree } from "../../seats/worktrees/seat-worktree.js";
import type { Dependencies } from "../dependencies.js";
import { type Folder, openFolder } from "./snapshot.js";

/** The files in which these seats of a rig on this host are given its guidance. */
export function guidanceFiles({ seats: { registry } }: Dependencies, rig: string, seats: SeatPlan[]): string[] {
  const plan = registry.rig(rig)?.plan;
  return [...noGuidance(registry.runtimes, plan && { ...plan, seats }).keys()];
}

/** The checkout that a seat works in, if it is in one. */
export function folderOf(parts: Dependencies, seat: SeatPlan): Promise<Folder | undefined> {
  const { home, seats } = parts;
  const { root, options } = new SeatWorktree(home, seat);
  const others = seats.registry.seatsOf(seat.rig).map(({ plan }) => plan);
  return openFolder(seat.worktree ? root : seat.cwd, {
    rig: seat.rig,
    local: [home, ...(options.copy ?? []).map((path) => join(root, path))],
    guidance: guidanceFiles(parts, seat.rig, [seat, ...others]),
  });
}
