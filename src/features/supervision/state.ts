// What the decisions about one seat are made from, and what they give. Times are milliseconds since 1970.
import type { Activity } from "../seats/runtimes/runtime.js";
import type { ContextReset, Signals } from "../seats/runtimes/signals.js";
import type { SessionStatus } from "../seats/seat.js";
import type { Policy } from "../seats/spec/supervision.js";

/** Why a turn was cut short. `full` still needs its compaction, and `compacted` has had it. */
export type Cause = "limit" | "hold" | "error" | "full" | "compacted" | "answer";

/** What has been done for a seat. It is stored in the commit of each prompt that it counts. */
export interface SeatRecord {
  /** When it was restarted, within the last ten minutes. */
  restarts: number[];
  /** While it is exited: when it will be restarted, or that it will not. */
  restartAt?: number | "never";
  /** Why its last restart failed. */
  startFailure?: string;
  launchId: string;
  /** The last turn and the last reset that were acted on. */
  turnAt: number;
  resetAt: number;
  /** When it was told of its items after a reset, within the last ten minutes. */
  briefings: number[];
  /** Turns in a row that failed. */
  failures: number;
  /** It is owed a prompt to go on, from `at`, unless its items were `moved` to another seat. */
  resume?: { cause: Cause; since: number; at: number; detail?: string | undefined; moved?: boolean };
  /** Nothing more is tried until a turn succeeds or a person answers. */
  trouble?: { kind: "signed_out" | "failing"; since: number; detail: string };
  /** When it was last prompted, or a person chose to wait for it. */
  attendedAt: number;
  /** By item: the states in which it has had its reminder, and whether its source has been told that it is stuck. */
  reminders: Array<{ id: string; claimed: boolean; told: boolean }>;
  stuck: string[];
  /** The items for which it waits for something named, and when such a wait last ended. */
  waiting?: string[];
  waitEndedAt?: number;
  /** The `since` of a limit that a person chose to wait for. */
  acceptedLimit?: number;
  /** The `since` of a limit during which the fallback could not take the work, and why. */
  refusedFallback?: { limit: number; why: string };
}

export const NEW_RECORD: SeatRecord = {
  restarts: [],
  launchId: "",
  turnAt: 0,
  resetAt: 0,
  briefings: [],
  failures: 0,
  attendedAt: 0,
  reminders: [],
  stuck: [],
};

export interface Limit {
  since: number;
  /** Null if its end is not known. */
  until: number | null;
}

export interface HeldItem {
  id: string;
  claimed: boolean;
  changedAt: number;
  /** The seat waits for something named, on this item's behalf. */
  waits: boolean;
  /** It has not been to a fallback yet. */
  movable: boolean;
  /** False for an item of its pool that is another replica's to take. */
  mine: boolean;
}

export interface SeatView {
  policy: Policy;
  status: SessionStatus;
  /** How an exited seat ended. One that has never run in this home is `unstarted`. */
  exit: "crashed" | "clean" | "unstarted";
  launchId: string;
  activity: Activity;
  /** When that activity began or, if later, when its machine woke from sleep. */
  since: number;
  signals: Signals | undefined;
  /** Its account's, while it lasts. */
  limit: Limit | undefined;
  /** Something other than a limit holds its messages, such as a budget. */
  held: boolean;
  /** Whether a message waits for it, and if so whether something holds that. */
  mail: "none" | "arriving" | "held";
  /** Its claims, and the first of the items that wait for it. */
  items: HeldItem[];
}

export type Action =
  | { do: "restart"; count: number }
  /** One prompt: to go on, that it holds `items` after a reset, or both. */
  | { do: "prompt"; cause: Cause | undefined; reset: ContextReset["cause"] | undefined; items: string[] }
  | { do: "remind"; items: string[] }
  | { do: "tell-source"; item: string }
  | { do: "compact" }
  | { do: "limit"; until: number | null }
  | { do: "lift" }
  | { do: "fall-back" };

export interface SeatAlert {
  code: "seat.stalled" | "seat.signed_out" | "seat.limited";
  since: number;
  /** Completes a sentence that begins with the seat's name. */
  what: string;
  detail?: string | undefined;
}

export interface Decision {
  record: SeatRecord;
  actions: Action[];
  alert?: SeatAlert;
  /** When to decide again if nothing changes. Infinite for never. */
  dueAt: number;
}
