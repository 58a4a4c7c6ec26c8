import { attempt, RigError } from "../../../api/errors.js";
import { checkSeatName, parseSeat } from "../../../api/names.js";
import { targetOf } from "../../../api/targets.js";
import { didYouMean, nearest } from "../../../base/nearest.js";
import type { Member } from "./members.js";
import type { Place } from "./place.js";
import type { RigSpec } from "./rig-schema.js";

/** Checks a seat or pool that a rig file sends work to. One of another rig or host may come later, so it is not looked for. */
export function checkDestination({ file, at }: Place, to: string, rig: RigSpec, members: Member[]): void {
  const { seat, suffix } = targetOf(to);
  const fault = attempt(() => checkSeatName(seat));
  if (fault instanceof RigError) {
    file.error(at, fault.message, fault.hint);
    return;
  }
  const hosts = [rig.host, ...members.flatMap(({ spec }) => spec.host)];
  if (suffix !== undefined && !hosts.includes(suffix)) return;
  const names = members.flatMap(({ pool, seats }) => (pool ? [pool, ...seats] : seats));
  const named = parseSeat(seat).rig;
  const meant = seat.slice(0, -named.length) + rig.name;
  if (named === rig.name && !names.includes(seat))
    file.error(at, `This rig has no seat ${seat}.`, didYouMean(seat, names, "Add the member, or name another seat."));
  else if (named !== rig.name && names.includes(meant) && nearest(named, [rig.name]).length > 0)
    file.warn(at, `${seat} is a seat of another rig, ${named}.`, `Did you mean "${meant}"?`);
}
