// The steps of a move. Each host stores its own step, and repeats that step's work after a crash.
//
//   source:  waiting → packing ═══════▶ sent ──────────────────────────────────────▶ leaving → done
//               ╰─────────┴─▶ returning → done │ hand-over, then start       ▲ result
//   target:  expected ────────────────▶ receiving → unpacking → starting → confirming → done
//
// The double arrow is the one commit that changes who owns the seats. They are stopped before it, and only the owner
// starts them, so they never run in two places. Before it a failure sends them back to work. After it the target goes on
// trying, and the source keeps its files.
import { RigError } from "../../api/errors.js";
import type { Handover, Moved } from "../../api/gen/rigmesh/v1/moves.js";

/** How long stopped seats wait for a target that does not answer. */
export const TARGET_WAIT_MS = 30_000;

interface Common {
  id: string;
  rig: string;
  /** The other host. */
  peer: string;
  /** Seats and, for its home, the rig. */
  names: string[];
  /** When the step began. */
  since: number;
  /** Why it does not get on, or is being undone. */
  problem?: Pick<RigError, "code" | "message" | "hint"> | undefined;
}

export interface Departure extends Common {
  side: "source";
  step: "waiting" | "packing" | "sent" | "leaving" | "returning";
  now: boolean;
  /** The seats whose turns were cut short. */
  interrupted: string[];
  /** The files that held the rig's guidance for these seats. */
  guidance: string[];
  moved: Moved[];
}

export interface Arrival extends Common {
  side: "target";
  step: "receiving" | "unpacking" | "starting" | "confirming";
  handover: Handover;
  moved: Moved[];
}

/** This host's consent to take one seat or home from `peer`. Its id is that name. */
export interface Expectation extends Common {
  side: "target";
  step: "expected";
}

export type Move = Departure | Arrival | Expectation;

/** What the steps do. Each of these may be cut short and repeated. */
export interface Steps {
  now(): number;
  /** Stores `next`, or with none ends the move, unless it has left the step that `move` is at. */
  save(move: Move, next: Move | undefined): Promise<void>;

  /** The seats that are in the middle of a turn. */
  busySeats(move: Departure): Promise<string[]>;
  stop(move: Departure): Promise<void>;
  /** Resolves once the target has fetched everything, and found that it fits. */
  offer(move: Departure): Promise<Handover>;
  /** As `save` to `sent`. The same commit gives the seats away, and queues their records for the target. */
  handOver(move: Departure, handover: Handover): Promise<void>;
  clearUp(move: Departure): Promise<void>;

  unpack(move: Arrival): Promise<void>;
  /** As `save` to `starting`. The same commit tells each agent where it is. */
  welcome(move: Arrival): Promise<void>;
  /** Starts those of the seats that should run and do not. */
  start(move: Departure | Arrival): Promise<Moved[]>;
  /** Whether files of the seats' messages and items are still to come from the source. */
  isFetching(move: Arrival): Promise<boolean>;
  /** Ends the move. The same commit queues the result for the source. */
  confirm(move: Arrival): Promise<void>;
}

export function problemOf(thrown: unknown): NonNullable<Move["problem"]> {
  const { code, message, hint } = RigError.from(thrown);
  return { code, message, hint };
}

async function depart(move: Departure, steps: Steps): Promise<void> {
  const next = (changes: Partial<Departure>): Promise<void> =>
    steps.save(move, { ...move, since: steps.now(), problem: undefined, ...changes });
  switch (move.step) {
    case "waiting": {
      const interrupted = await steps.busySeats(move);
      if (interrupted.length === 0 || move.now) await next({ step: "packing", interrupted });
      return;
    }
    case "packing":
      try {
        await steps.stop(move);
        return await steps.handOver(move, await steps.offer(move));
      } catch (error) {
        const problem = problemOf(error);
        const mayPass = ["host_unreachable", "node_unreachable", "database_unavailable"].includes(problem.code);
        if (mayPass && steps.now() < move.since + TARGET_WAIT_MS) throw error;
        // This changes nothing if the hand-over was committed and only its answer lost.
        return next({ step: "returning", problem });
      }
    case "returning":
      await steps.start(move);
      return steps.save(move, undefined);
    case "leaving":
      await steps.clearUp(move);
      return steps.save(move, undefined);
    case "sent":
  }
}

async function arrive(move: Arrival, steps: Steps): Promise<void> {
  switch (move.step) {
    case "unpacking":
      await steps.unpack(move);
      return steps.welcome(move);
    case "starting": {
      const moved = await steps.start(move);
      return steps.save(move, { ...move, step: "confirming", since: steps.now(), problem: undefined, moved });
    }
    case "confirming":
      if (!(await steps.isFetching(move))) await steps.confirm(move);
      return;
    case "receiving":
  }
}

/** Does the work of the move's step, if it is not one that waits for the other host. After a rejection, call it again. */
export async function advance(move: Move, steps: Steps): Promise<void> {
  if (move.side === "source") await depart(move, steps);
  else if (move.step !== "expected") await arrive(move, steps);
}

/** What a stored move becomes when the target's result arrives. A repeat changes nothing. */
export function afterResult(move: Move | undefined, moved: Moved[], now: number): Departure | undefined {
  return move?.step === "sent" ? { ...move, step: "leaving", since: now, problem: undefined, moved } : undefined;
}

/** The same when all that follows the hand-over has arrived. */
export function afterStart(move: Move | undefined, now: number): Arrival | undefined {
  return move?.step === "receiving" ? { ...move, step: "unpacking", since: now } : undefined;
}

/** The same when someone calls it off, which is too late once the seats are the target's. */
export function afterCancel(move: Move | undefined, now: number): Departure | undefined {
  const isEarly = move?.step === "waiting" || move?.step === "packing";
  return isEarly ? { ...move, step: "returning", since: now, problem: undefined } : undefined;
}
