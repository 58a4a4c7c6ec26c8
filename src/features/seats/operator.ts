import type { Caller } from "../../api/caller.js";
import { RigError } from "../../api/errors.js";
import { LAUNCH_VARIABLE } from "../../platform/process/end-processes.js";
import { ancestorsOf } from "../../platform/process/processes.js";
import type { Seat } from "./seat.js";

/** The seat that a process runs in: it or an ancestor is in that seat's session, or was started with its launch's mark. */
async function seatAround(seats: Seat[], pid: number): Promise<string | undefined> {
  if (!seats.some(({ pane }) => pane)) return undefined;
  const ancestors = await ancestorsOf(pid);
  const pids = new Set(ancestors.flatMap((entry) => [entry.pid, entry.leader]));
  const texts = ancestors.map(({ text }) => text()).join();
  const within = ({ pane }: Seat): boolean =>
    pane !== undefined &&
    (texts.includes(`${LAUNCH_VARIABLE}=${pane.row.launchId}`) || (pane.alive && pids.has(pane.row.pid)));
  return seats.find(within)?.plan.name;
}

/** Only an operator may answer what is asked of a person. This stops an agent that unsets its variables to pass for one. */
export async function requireOperator(seats: Seat[], { operator, pid, seat: named }: Caller): Promise<void> {
  const seat = operator ? pid && (await seatAround(seats, pid)) : named;
  if (!seat) return;
  throw new RigError(
    "unauthorized",
    `This comes from the seat ${seat}, and only an operator may answer.`,
    "Leave it to a person, who runs this outside a seat.",
  );
}
