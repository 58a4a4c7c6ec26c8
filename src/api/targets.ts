import { RigError } from "./errors.js";
import type { Target } from "./gen/rigmesh/v1/common.js";
import { checkSeatName, parseSeat, splitTriple } from "./names.js";

/** The one way from what a user typed, and their `--host`, to a target. */
export function targetOf(typed: string, host?: string): Target {
  const split = splitTriple(typed);
  return { seat: split.seat, suffix: split.host, host };
}

/** Refuses `seat@suffix`, and shows how to say what was meant. */
export function teachingRefusal(seat: string, suffix: string, self: string): RigError {
  const { member, rig } = parseSeat(seat);
  const selfHost = suffix === self;
  return new RigError(
    "unknown_destination_rig",
    `There is no rig "${rig}@${suffix}": the last part of ${seat}@${suffix} names ${selfHost ? "this host" : "a host"}.`,
    selfHost
      ? `Resend it to the bare name ${seat}.`
      : `Use --host ${suffix} with the bare name ${seat}. That host must be linked: see \`rig host ls\` and \`rig host add\`.`,
    { destinationSplit: { member, rig, host: suffix }, selfHost },
  );
}

/** Guards a field that must hold a seat alone. A triple in it is refused, never routed. */
export function checkBareSeat(seat: string, self: string): string {
  const split = splitTriple(seat);
  if (split.host !== undefined && seat.length < 512) throw teachingRefusal(split.seat, split.host, self);
  return checkSeatName(seat);
}

export function hostConflict(seat: string, suffix: string, host: string): RigError {
  return new RigError(
    "host_qualifier_conflict",
    `${seat}@${suffix} names the host ${suffix}, but --host names ${host}.`,
    "Drop one of the two.",
  );
}
