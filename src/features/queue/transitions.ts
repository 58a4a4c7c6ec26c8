import type { Caller } from "../../api/caller.js";
import { oneOf, RigError } from "../../api/errors.js";
import { type Address, NODE_SENDER, OPERATOR, sameAddress, triple } from "../../api/names.js";
import { needsManage } from "../../api/remote.js";
import { isoTime } from "../../api/rpc.js";
import {
  type ChangeVerb,
  CLOSURE_REASONS,
  type ItemState,
  isOpen,
  OPEN_STATES,
  TARGETED_REASONS,
  TIER_MINUTES,
} from "../../api/vocabulary.js";
import type { StoredFile } from "../attachments/files.js";
import type { StoredChange } from "../commits/change.js";
import { AFTER_RESTORE, isWaiting, LOST, ownerOf, REFUSED, sourceOf } from "./item.js";
import type { ItemRow } from "./tables.js";

/** The verbs that callers have, and those that the node uses on its own. */
export type Verb =
  | ChangeVerb
  | "handoff"
  | "unblock"
  | "expire"
  | "refuse"
  | "return"
  | "retry"
  | "lose"
  | "reconcile"
  | "receive"
  | "move"
  | "release"
  | "abandon"
  | "wake";

/** How often workers may lose an item before it fails. */
export const MAX_ATTEMPTS = 3;

/** A claim that lapses unless its holder renews it. */
export interface Lease {
  holder: string;
  ms: number;
}

export interface Change {
  verb: Verb;
  /** For `update`, `handoff` and `reconcile`; the other verbs imply theirs. */
  state?: ItemState | undefined;
  closureReason?: string | undefined;
  closureTarget?: string | undefined;
  blockedOn?: string | undefined;
  /** With `blockedOn`. */
  wakeAfterMs?: number | undefined;
  note?: string | undefined;
  reopen?: boolean;
  resultJson?: string | undefined;
  /** For `done`: they go back with the result. */
  files?: StoredFile[] | undefined;
  change?: StoredChange | null | undefined;
  /** The claim that the caller believes it holds. */
  attempt?: number | undefined;
  /** For `claim`. */
  lease?: Lease | undefined;
}

export interface Actor extends Caller {
  /** The pool that the actor's seat is a replica of. */
  pool?: string | undefined;
}

interface Rule {
  from: readonly ItemState[];
  to(item: ItemRow, change: Change): ItemState;
}

/** The state that the item had before it was blocked or handed off. */
const resumed = (item: ItemRow): ItemState => (item.claimedBy === null ? "pending" : "in-progress");

/** How often a worker lost the item since it was last opened. An `unclaim` does not count. */
function lostAttempts({ history }: ItemRow): number {
  const opened = history.findLastIndex(({ state }) => !isOpen(state)) + 1;
  return history.slice(opened).filter(({ verb }) => verb === "retry").length;
}

const OPEN_OR_HANDED_OFF: readonly ItemState[] = [...OPEN_STATES, "handed-off", "done"];

/** The transition table: the states that each verb may leave, and the state it leads to. */
const RULES: Record<Verb, Rule> = {
  claim: { from: ["pending", "blocked"], to: () => "in-progress" },
  unclaim: { from: ["in-progress"], to: () => "pending" },
  block: { from: OPEN_STATES, to: () => "blocked" },
  resolve: { from: ["blocked"], to: resumed },
  done: { from: OPEN_STATES, to: () => "done" },
  update: { from: OPEN_STATES, to: (item, { state }) => state ?? item.state },
  handoff: { from: OPEN_STATES, to: (_, { state }) => state ?? "handed-off" },
  unblock: { from: ["blocked"], to: resumed },
  release: { from: ["blocked"], to: () => "pending" },
  abandon: { from: ["blocked"], to: () => "failed" },
  wake: { from: ["blocked"], to: () => "blocked" },
  expire: { from: ["pending", "blocked"], to: () => "canceled" },
  refuse: { from: ["pending", "blocked"], to: () => "failed" },
  return: { from: ["handed-off", "done"], to: (item, { state }) => state ?? resumed(item) },
  lose: { from: OPEN_OR_HANDED_OFF, to: () => "failed" },
  reconcile: { from: OPEN_OR_HANDED_OFF, to: (item, { state }) => state ?? item.state },
  receive: { from: OPEN_STATES, to: (item) => item.state },
  move: { from: OPEN_STATES, to: (item) => item.state },
  retry: { from: ["in-progress"], to: (item) => (lostAttempts(item) + 1 < MAX_ATTEMPTS ? "pending" : "failed") },
};

/** An item that was handed off is not among them: its work would have two owners. */
const REOPEN: Rule = { from: ["done", "failed", "denied", "canceled"], to: (_, { state }) => state ?? "pending" };

const IMPLIED_REASONS: Partial<Record<Verb, string>> = {
  done: "no-follow-on",
  handoff: "handed_off_to",
  expire: "expired",
  abandon: "prerequisite-failed",
  refuse: REFUSED,
  lose: LOST,
  retry: "out-of-attempts",
};

/** The item after `change`, or a refusal. Every change to an item's state, by anyone, is decided here. */
export function transition(item: ItemRow, change: Change, actor: Actor, now: number): ItemRow {
  const reopening =
    change.verb === "update" && change.reopen === true && !isOpen(item.state) && item.handedOffTo === null;
  const rule = reopening ? REOPEN : RULES[change.verb];
  const state = rule.to(item, change);
  checkActor(item, state, change, actor);
  if (change.attempt !== undefined && (change.attempt !== item.attempt || item.claimedBy === null))
    throw staleAttempt(item);
  if (!rule.from.includes(item.state)) throw wrongState(item, change.verb);
  if (isWaiting(item) || item.blockedOn === AFTER_RESTORE) checkTurn(item, state, change, actor);
  if (item.fetching && ((state === "in-progress" && item.state !== state) || change.verb === "handoff"))
    throw stillFetching(item);
  if (state === "handed-off" && change.verb !== "handoff") {
    throw invalid(
      "An item is handed off only together with its successor.",
      `Use \`rig queue handoff ${item.id} --to SEAT\`.`,
    );
  }
  if (reopening && !isOpen(state))
    throw invalid("--reopen needs an open state.", `Use one of: ${OPEN_STATES.join(", ")}.`);

  // Set one by one: several spreads into one literal are slow for a row this wide.
  const after = { ...item };
  Object.assign(after, claimOf(item, state, change, actor, now), isOpen(state) ? OPEN : closureOf(state, change, now));
  const { verb, note } = change;
  after.state = state;
  after.blockedOn = state === "blocked" ? blockerOf(item, change) : null;
  after.wakeAt = state === "blocked" ? wakeTimeOf(item, change, now) : null;
  after.result = change.resultJson ?? (isOpen(state) ? null : item.result);
  after.answerFiles = change.files?.length ? change.files : isOpen(state) ? null : item.answerFiles;
  after.answerChange = change.change ?? (isOpen(state) ? null : item.answerChange);
  after.size += (after.result?.length ?? 0) - (item.result?.length ?? 0) + (note?.length ?? 0);
  after.history = item.history.concat({
    ts: isoTime(now),
    verb,
    state,
    actorSession: triple(actor),
    note,
    closureReason: after.closureReason ?? undefined,
    closureTarget: after.closureTarget ?? undefined,
  });
  after.updatedAt = now;
  return after;
}

/** Its source, or the operator of the source's host. */
export function mayCancel(item: ItemRow, actor: Address): boolean {
  return sameAddress(actor, sourceOf(item)) || sameAddress(actor, { seat: OPERATOR, host: item.sourceHost });
}

function checkActor(item: ItemRow, state: ItemState, { verb }: Change, actor: Actor): void {
  const inPool =
    actor.host === item.host &&
    actor.pool === item.destination &&
    (item.claimedBy === null || (verb === "claim" && item.state !== "blocked"));
  if (actor.operator || sameAddress(actor, ownerOf(item)) || inPool) return;
  if (state === "canceled" && mayCancel(item, actor)) return;
  throw new RigError(
    "claim_destination_mismatch",
    `${item.id} belongs to ${triple(ownerOf(item))}, not to ${triple(actor)}.`,
    actor.seat === OPERATOR
      ? needsManage(item.host, actor.host).hint
      : `Only its owner or the operator of ${item.host} can change it. Its source can cancel it with \`rig queue update ${item.id} --state canceled\`.`,
  );
}

function claimOf(item: ItemRow, state: ItemState, { lease }: Change, actor: Actor, now: number): Partial<ItemRow> {
  if (state === "pending") return { claimedBy: null, claimedAt: null, holder: null, leaseMs: null, dueAt: null };
  if (state !== "in-progress" || item.state === "in-progress") return {};
  // Time spent blocked or closed does not count against the deadline.
  const dueAt = item.tier === null ? null : now + TIER_MINUTES[item.tier] * 60_000;
  if (item.claimedBy !== null) return { dueAt };
  const claimedBy = actor.pool === item.destination ? actor.seat : item.destination;
  return {
    claimedBy,
    claimedAt: now,
    attempt: item.attempt + 1,
    holder: lease?.holder ?? null,
    leaseMs: lease?.ms ?? null,
    dueAt,
  };
}

type Closure = Pick<ItemRow, "closureReason" | "closureTarget" | "handedOffTo" | "closedAt">;

const OPEN: Closure = { closureReason: null, closureTarget: null, handedOffTo: null, closedAt: null };

function closureOf(state: ItemState, change: Change, now: number): Closure {
  const given =
    change.closureReason === undefined ? undefined : oneOf("closure reason", change.closureReason, CLOSURE_REASONS);
  const closureReason = given ?? IMPLIED_REASONS[change.verb] ?? null;
  const closureTarget = change.closureTarget || null;
  if (state === "done" && closureReason === null) {
    throw new RigError(
      "missing_closure_reason",
      "An item that is done needs a closure reason.",
      `Add --closure-reason with one of: ${CLOSURE_REASONS.join(", ")}.`,
    );
  }
  if (closureTarget === null && TARGETED_REASONS.some((reason) => reason === closureReason)) {
    throw new RigError(
      "missing_closure_reason",
      `The reason ${closureReason} needs a target.`,
      "Add --closure-target.",
    );
  }
  return { closureReason, closureTarget, handedOffTo: change.verb === "handoff" ? closureTarget : null, closedAt: now };
}

function blockerOf(item: ItemRow, change: Change): string {
  const blocker = change.blockedOn ?? item.blockedOn;
  if (blocker) return blocker;
  throw new RigError(
    "invalid_argument",
    "A blocked item must say what blocks it.",
    "Add --blocked-on with an item's id, human@host or external:TEXT.",
  );
}

/** A new block replaces the time to wake, and a note leaves it. */
function wakeTimeOf({ wakeAt }: ItemRow, { verb, blockedOn, wakeAfterMs }: Change, now: number): number | null {
  if (blockedOn !== undefined) return wakeAfterMs === undefined ? null : now + wakeAfterMs;
  return verb === "wake" ? null : wakeAt;
}

/** Until its turn, an item can only be given a note, given up, or let go or handed off by an operator. */
function checkTurn(
  { id, blockedOn: blocker }: ItemRow,
  state: ItemState,
  { verb, blockedOn }: Change,
  actor: Actor,
): void {
  const stays = state === "blocked" && blockedOn === undefined;
  const givenUp = state === "canceled" || state === "denied" || state === "failed";
  const overruled = actor.operator && (verb === "resolve" || verb === "handoff" || actor.seat === NODE_SENDER);
  if (stays || givenUp || overruled) return;
  throw new RigError(
    "qitem_not_claimable",
    `${id} waits ${blocker === AFTER_RESTORE ? `for ${blocker}` : "its turn"}, so nobody can take it yet.`,
    `\`rig queue show ${id}\` says for what. Its seat is nudged when it can be taken.`,
    { state: "blocked" },
  );
}

function invalid(message: string, hint: string): RigError {
  return new RigError("invalid_transition", message, hint);
}

function wrongState({ id, state, handedOffTo }: ItemRow, verb: Verb): RigError {
  if (verb === "claim") {
    return new RigError(
      "qitem_not_claimable",
      `${id} is ${state}, so it cannot be claimed.`,
      "Take the next with `rig queue next`.",
      { state },
    );
  }
  if (isOpen(state))
    return invalid(`${id} is ${state}, so there is nothing to ${verb}.`, `See \`rig queue show ${id}\`.`);
  const hint = handedOffTo
    ? `Its work went on to ${handedOffTo}.`
    : `Reopen it with \`rig queue update ${id} --reopen\`.`;
  return new RigError("qitem_already_terminal", `${id} is already ${state}.`, hint, { state });
}

function stillFetching({ id, sourceHost, follower, state, change }: ItemRow): RigError {
  const message = `The ${change ? "commits" : "attachments"} of ${id} are still on their way from ${follower ?? sourceHost}.`;
  return new RigError("qitem_not_claimable", message, "Its seat is nudged when they are here.", { state });
}

function staleAttempt({ id }: ItemRow): RigError {
  return new RigError(
    "stale_attempt",
    `That claim on ${id} has ended, so its answer no longer counts.`,
    "Drop the work, and take the next item.",
  );
}
