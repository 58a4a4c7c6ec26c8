import { RigError } from "../../api/errors.js";
import { groupBy, indexBy } from "../../base/collections.js";
import type { RosterSeat } from "../layouts/layout.js";
import { rosterSeat } from "../seats/part.js";
import type { RigPlan } from "../seats/spec/plan.js";

export interface Placement {
  home: string;
  seats: RosterSeat[];
}

/**
 * Where a rig's file puts its seats. A replica stays where it was `before` while its member still lists that host, and
 * each other goes to the listed host that has the fewest. `resolve` gives the id of a host as written, or of none.
 * `movedHome` is the default for new seats once the rig has moved.
 */
export function place(
  plan: RigPlan,
  before: RosterSeat[],
  resolve: (host: string | undefined) => string,
  movedHome?: string,
): Placement {
  const home = resolve(plan.host);
  const earlier = indexBy(before, ({ name }) => name);
  const seats = [...groupBy(plan.seats, ({ logicalId }) => logicalId).values()].flatMap((replicas) => {
    const written = replicas[0]?.hosts?.map(resolve);
    const hosts = written ?? [movedHome ?? home];
    const kept = replicas.map(({ name }) =>
      (written ?? [home, ...hosts]).find((host) => host === earlier.get(name)?.host),
    );
    const load = new Map(hosts.map((host) => [host, kept.filter((each) => each === host).length]));
    const emptiest = (): string => {
      const [host, count] = [...load].reduce((best, each) => (each[1] < best[1] ? each : best));
      load.set(host, count + 1);
      return host;
    };
    return replicas.map((seat, index) => rosterSeat(seat, kept[index] ?? emptiest()));
  });
  return { home, seats };
}

/** A seat that `rig up` puts on another host begins anew there, which is seldom what a changed `host` was meant for. */
export function refuseDisplacement(rig: string, before: Placement, after: Placement, removed: string[]): void {
  const places = new Map([[rig, before.home], ...before.seats.map(({ name, host }) => [name, host] as const)]);
  const displaced = [{ name: rig, host: after.home }, ...after.seats].filter(
    ({ name, host }) => (places.get(name) ?? host) !== host,
  );
  if (displaced.length === 0) return;
  const movable = displaced.find(({ name }) => !removed.includes(places.get(name) ?? ""));
  const moves = displaced.map(({ name, host }) => `${name} from ${places.get(name)} to ${host}`);
  throw new RigError(
    "confirmation_required",
    `The file would take ${moves.join(", ")}, and leave conversations, files and waiting work behind.`,
    movable
      ? `\`rig move ${movable.name} --to ${movable.host}\` takes those along. To begin anew there instead, add --yes.`
      : "Those are on a host that you removed. Link it again, or add --yes to go on without them.",
    { seats: displaced.map(({ name }) => name) },
  );
}
