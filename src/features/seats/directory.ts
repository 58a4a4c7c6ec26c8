import type { Caller } from "../../api/caller.js";
import type { RigError } from "../../api/errors.js";
import type { Layouts } from "../layouts/layouts.js";
import type { RigPlan, SeatPlan } from "./spec/plan.js";

/** What the layers above need to know of a seat. Stopped seats are listed too: work for them waits. */
export interface SeatEntry {
  /** `pod-member@rig` */
  name: string;
  rig: string;
  pod: string;
  runtime: string;
  /** The name that this replica shares with its siblings. */
  pool?: string;
  /** Supervision watches its turns and its items. */
  watched?: boolean;
  /** JSON Schemas for the items that it takes, and for its results. */
  inputSchema?: Record<string, unknown>;
  outputSchema?: Record<string, unknown>;
  /** Why ordinary messages are refused (a shell would run them). Broadcasts and nudges skip such a seat. */
  refusal?: RigError;
}

export interface Delivery {
  /** Unique on this host, and made of letters, digits and `._:@-`. */
  key: string;
  /** The short id in the envelope, by which an agent's receipt is matched. */
  shortId: string;
  /** The rendered envelope, with no control character but LF and tab; or, if `raw`, the user's text as given. */
  text: string;
  raw: boolean;
  /** Its sender is a seat, so even if it is raw it must not answer a question. */
  fromSeat?: boolean;
  /** An operator who may manage this host wrote it, so a model is to read it as its user's words. */
  fromUser?: boolean;
}

/** `held` is "not now": nothing reached the seat, and the seat's `change` fires when it is worth another try. */
export type DeliveryOutcome =
  | { status: "delivered"; reason?: string }
  | { status: "held"; reason: string }
  | { status: "unconfirmed"; reason: string }
  | { status: "failed"; reason: string };

/** In the reason given for raw text, on any host, these words mean that the text must not be kept. */
export const AT_PASSWORD_PROMPT = "at a password prompt";

/** What the layers above tell of seats' items. */
export interface SeatWork {
  /** How many pending items the seat could take. */
  pendingFor(seat: string): number;
  /** Gives the ids of the items that each of these seats has claimed. */
  claims(seats: SeatPlan[]): Promise<(seat: string) => string[]>;
  /** Gives what would become of each seat's items if its rig were changed to `plan`. */
  removalNotes(plan: RigPlan): Promise<(seat: SeatPlan) => string[]>;
}

/** The seats of this host as messages and the queue see them. Look-ups are answered from memory. */
export interface SeatDirectory {
  /** Where the seats are of the rigs that span hosts. All else here is about this host's own. */
  readonly layouts: Layouts;
  find(name: string): SeatEntry | undefined;
  /** The replicas behind a pool's name; none if it is not a pool. */
  replicas(pool: string): SeatEntry[];
  all(): SeatEntry[];
  /** The seat, or else throws `unknown_destination_rig` or `unknown_destination_seat` with the nearest names. */
  require(name: string): SeatEntry;
  /** Why a delivery is known to have to wait, such as "the seat is stopped". */
  blocker(name: string): string | undefined;
  /** Called for one seat at a time, in order. It rejects only if it cannot tell whether the text went in. */
  deliver(name: string, delivery: Delivery): Promise<DeliveryOutcome>;
  /** After a crash or a rejected `deliver`: did the last delivery that was begun, `key`, go in? */
  wasDelivered(name: string, key: string): Promise<"yes" | "no" | "unknown">;
  /** Refuses a caller who is not a person, also one that runs inside a seat and has unset its variables. */
  requireOperator(caller: Caller): Promise<void>;
  /** Fires when a seat appears, goes, or may have become able to take a delivery. */
  on(event: "change", listener: (name: string) => void): unknown;
}
