import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { RigError } from "../../api/errors.js";
import type { SeatChange } from "../../api/gen/rigmesh/v1/seats.js";
import { LIMITS } from "../../api/limits.js";
import { indexBy } from "../../base/collections.js";
import { guidanceDigest, withLiveSettings } from "./differences.js";
import type { SeatWork } from "./directory.js";
import { clearGuidance, noGuidance, proveWritable, readGuidance, writeGuidance } from "./guidance.js";
import { type Launcher, seatChange } from "./launcher.js";
import type { LaunchRequest } from "./runtimes/runtime.js";
import type { SeatRegistry } from "./seat-registry.js";
import { type RigSource, recordOf } from "./source.js";
import type { Occasion, SeatPlan } from "./spec/plan.js";
import type { Worktrees } from "./worktrees/worktrees.js";

export interface UpOptions {
  /** The environment that new seats inherit. */
  env: NodeJS.ProcessEnv;
  plan?: boolean;
  fresh?: boolean;
  yes?: boolean;
  /** Lets it say what becomes of the items of seats that it removes. */
  work?: SeatWork;
  /** Sees each launch that is due, with `plan` too, and may add to it. */
  amend?: (request: LaunchRequest) => void;
}

interface Dependencies {
  registry: SeatRegistry;
  launcher: Launcher;
  worktrees: Worktrees;
}

interface Relaunch {
  source: RigSource;
  members: SeatPlan[];
  due: SeatPlan[];
  options: UpOptions;
  /** It adds to these. */
  warnings: string[];
  /** Called once all checks have passed, just before the rig is stored. */
  saving?: () => void;
}

function checkSeatLimit(registry: SeatRegistry, added: number): void {
  const limit = LIMITS.seatsPerHost;
  if (registry.all().length + added <= limit) return;
  const message = `A host holds at most ${limit.toLocaleString("en-US")} seats.`;
  const hint = "Remove a rig with `rig down NAME --delete`, or use another host.";
  throw new RigError("limit_exceeded", message, hint, { limit });
}

/** Makes `members` the rig's seats, and starts those of them that are `due`. The caller holds the rig's lock. */
export async function relaunch(
  { registry, launcher, worktrees }: Dependencies,
  { source: { plan, cwd }, members, due, options, warnings, saving }: Relaunch,
): Promise<SeatChange[]> {
  const before = registry.rig(plan.name);
  checkSeatLimit(registry, members.length - (before?.plan.seats.length ?? 0));
  const starting = indexBy(due, (seat) => seat.name);
  // A running seat keeps the plan it was started with, or a shell could be sent messages as if it were an agent.
  const seats = members.map((seat) => starting.get(seat.name) ?? registry.seat(seat.name)?.plan ?? seat);
  const rig = { ...plan, seats };
  const neverRan = new Set(due.flatMap(({ name }) => (launcher.hasRun(name) ? [] : name)));
  const isNew = ({ name }: SeatPlan): boolean => neverRan.has(name);
  const occasionOf = ({ name }: SeatPlan): Occasion => {
    const seat = registry.seat(name);
    if (!starting.has(name)) return seat?.pane?.row.label === "restore" ? "restore" : "fresh_start";
    return options.fresh || neverRan.has(name) ? "fresh_start" : "restore";
  };
  const requests = due.map((seat) => launcher.prepare(rig, seat, occasionOf(seat), options.env));
  for (const request of requests) options.amend?.(request);
  // Guidance is read from a file at any time, so running seats get the new one too. So it is with schemas.
  const current = indexBy(plan.seats, (seat) => seat.name);
  rig.seats = seats.map((seat) => {
    const hasFolder = starting.has(seat.name) || existsSync(seat.cwd);
    const wanted = current.get(seat.name);
    return {
      ...withLiveSettings(seat, wanted ?? seat),
      guidance: hasFolder ? (wanted?.guidance ?? []) : [],
      guidanceDigest: starting.has(seat.name) ? guidanceDigest(seat) : seat.guidanceDigest,
    };
  });
  const guidance = readGuidance(registry.runtimes, rig, occasionOf);
  if (options.plan) return due.map((seat) => seatChange(seat, "start"));

  launcher.followLogin(options.env);
  for (const { name } of due) launcher.callers.set(name, options.env);
  const kept = new Set(members.map((seat) => seat.name));
  const removed = registry.seatsOf(plan.name).filter((seat) => !kept.has(seat.plan.name));
  const joins = ({ name }: SeatPlan): boolean =>
    !registry.seat(name) || registry.requireSeat(name).plan.awaited === true;
  const notes = await worktrees.create(due, options.env, joins, async () => {
    proveWritable(guidance);
    await launcher.stop(removed);
    await launcher.stop(
      due.flatMap((seat) => registry.seat(seat.name) ?? []),
      "starting",
    );
    saving?.();
    // Stored before any pane opens, so that no crash leaves a seat that no rig owns.
    await registry.save(plan.name, recordOf(rig, cwd));
  });
  const stale = [...noGuidance(registry.runtimes, before?.plan)].filter(([file]) => !guidance.has(file));
  warnings.push(...clearGuidance(plan.name, new Map(stale)));
  const gone = removed.map((seat) => seat.plan);
  warnings.push(...(await launcher.forget(gone, cwd ?? dirname(plan.file))));
  writeGuidance(plan.name, guidance);
  return launcher.start(plan.name, requests, isNew, notes);
}
