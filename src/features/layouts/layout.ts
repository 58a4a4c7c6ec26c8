import { oneOf, RigError } from "../../api/errors.js";
import type { Intent, Move, RigLayout, Roster, RosterSeat } from "../../api/gen/rigmesh/v1/layouts.js";
import { LIMITS } from "../../api/limits.js";
import { checkHostId, checkId, checkSeatName, parseSeat } from "../../api/names.js";
import { indexBy } from "../../base/collections.js";

export type { Move, RosterSeat };

const STATES = ["up", "down", "deleted"] as const;
const RIG_NAME = /^\w[\w.-]*$/;

/** A `RigLayout` that has been checked. */
export interface StoredLayout extends RigLayout {
  roster: Roster;
  intent: Intent & { state: (typeof STATES)[number] };
}

/** Where a rig's seats are now: its stored layout, with the moves applied. It never changes. */
export class Layout {
  readonly name: string;
  /** The host of its pools, chatroom, budget, schedules and merge queue. */
  readonly home: string;
  /** The host that has its file. It may hold no seat. */
  readonly origin: string;
  /** In the file's order. */
  readonly seats: RosterSeat[];
  /** The home first, then each other host that holds a seat. */
  readonly workingHosts: string[];
  /** All that keep this layout: also the origin, and hosts that seats have left. */
  readonly hosts: string[];
  readonly #places = new Map<string, string>();
  readonly #moves: Map<string, Move>;

  constructor(readonly stored: StoredLayout) {
    const { name, roster, moves, guests } = stored;
    this.#moves = indexBy(
      moves.filter(({ host }) => host),
      (move) => move.name,
    );
    this.name = name;
    this.origin = roster.origin;
    this.home = this.#moves.get(name)?.host ?? roster.home;
    this.seats = roster.seats.map((seat) => ({ ...seat, host: this.#moves.get(seat.name)?.host ?? seat.host }));
    this.#places.set(name, this.home);
    for (const seat of this.seats) {
      this.#places.set(seat.name, seat.host);
      if (seat.pool) this.#places.set(seat.pool, this.home);
    }
    this.workingHosts = [...new Set([this.home, ...this.seats.map(({ host }) => host)])];
    const written = [roster.origin, roster.home, ...roster.seats.map(({ host }) => host)];
    this.hosts = [...new Set([...this.workingHosts, ...written, ...guests])];
  }

  get up(): boolean {
    return this.stored.intent.state === "up";
  }

  /** The host of a seat. That of a pool, and of the rig's own name, is the home. */
  hostOf(name: string): string | undefined {
    return this.#places.get(name);
  }

  /** The last move of a seat or, by the rig's name, of its home. */
  moveOf(name: string): Move | undefined {
    return this.#moves.get(name);
  }

  /** Grows with each move of a seat or a home, and when one ceases to hold. */
  epochOf(name: string): number {
    return this.stored.moves.find((move) => move.name === name)?.epoch ?? 0;
  }

  seatsOn(host: string): RosterSeat[] {
    return this.seats.filter((seat) => seat.host === host);
  }

  /** On all hosts. None if it is not a pool. */
  replicas(pool: string): RosterSeat[] {
    return this.seats.filter((seat) => seat.pool === pool);
  }
}

/** For a layout from a peer. Its names become folders, addresses and parts of commands. */
export function checkLayout(layout: RigLayout | undefined): StoredLayout {
  const { roster, intent } = layout ?? {};
  if (!layout || !roster || !intent || !RIG_NAME.test(layout.name) || !/^[0-9a-f]{64}$/.test(roster.pack))
    throw invalid();
  const { name, id, moves, guests } = layout;
  checkId(id);
  if (name.length > LIMITS.nameLength || roster.seats.length > LIMITS.seatsPerHost) throw invalid();
  const placed = [...roster.seats, ...moves];
  const places = [...roster.seats, ...moves.filter(({ host }) => host)].map(({ host }) => host);
  for (const host of [roster.origin, roster.home, ...guests, ...places]) checkHostId(host);
  const seats = [...placed.map((each) => each.name), ...roster.seats.flatMap(({ pool }) => pool ?? [])];
  if (seats.some((seat) => seat !== name && parseSeat(checkSeatName(seat)).rig !== name)) throw invalid();
  return { ...layout, roster, intent: { ...intent, state: oneOf("state of a rig", intent.state, STATES) } };
}

function invalid(): RigError {
  return new RigError("protocol_mismatch", "A rig's layout is not well formed.", "Run the same rigmesh on both ends.");
}

/** Versions follow the clock, so of two commands on hosts that had not heard of each other's, the later one wins. */
export function nextVersion(last: { version: number } | undefined, now: number): number {
  return Math.max((last?.version ?? 0) + 1, Math.floor(now));
}

function isLater<Part extends { version: number }>(a: Part, b: Part, tie: (part: Part) => string): boolean {
  return a.version > b.version || (a.version === b.version && tie(a) > tie(b));
}

/** What `theirs` has that `ours` lacks. */
export function newsIn(theirs: StoredLayout, ours: StoredLayout): Partial<StoredLayout> {
  const epochs = new Map(ours.moves.map(({ name, epoch }) => [name, epoch]));
  const moves = theirs.moves.filter(({ name, epoch }) => epoch > (epochs.get(name) ?? 0));
  const guests = theirs.guests.filter((host) => !ours.guests.includes(host));
  return {
    ...(isLater(theirs.roster, ours.roster, ({ origin }) => origin) && { roster: theirs.roster }),
    ...(isLater(theirs.intent, ours.intent, ({ state, fresh }) => `${state} ${fresh}`) && { intent: theirs.intent }),
    ...(moves.length > 0 && { moves }),
    ...(guests.length > 0 && { guests }),
  };
}

export function withMoves(layout: StoredLayout, moves: Move[]): StoredLayout {
  return { ...layout, moves: [...indexBy([...layout.moves, ...moves], ({ name }) => name).values()] };
}

/** What was moved to one of `hosts` is where the roster says again. */
export function withoutMovesTo(layout: StoredLayout, hosts: string[]): StoredLayout {
  const ended = layout.moves.filter(({ host }) => hosts.includes(host));
  return withMoves(
    layout,
    ended.map(({ name, epoch }) => ({ name, host: "", epoch: epoch + 1 })),
  );
}

/**
 * Takes from a peer's layout what is newer and the peer's to say. The roster decides what runs, so it needs `manage`:
 * the peer's, or that of the host that signed it. The home may start, stop and move.
 * Any of the rig's hosts may say that it gave a seat away, or was given one.
 */
export function merge(
  ours: Layout,
  theirs: StoredLayout,
  peer: { id: string; manage: boolean },
  self: string,
  signedByManager: boolean,
): StoredLayout {
  const { stored } = ours;
  const news = newsIn(theirs, stored);
  const controls = peer.manage || peer.id === ours.home;
  const roster = ((peer.manage || signedByManager) && news.roster) || stored.roster;
  // The `rig up` that made a roster gave its intent the same version.
  const isRostersUp = news.intent?.state === "up" && news.intent.version === roster.version;
  const mayMove = ({ name, host }: Move): boolean => {
    // A seat comes with its conversation and its work, so only the hand-over itself puts one here.
    if (host === self) return false;
    // It goes with the roster that says where the seat is instead.
    if (host === "") return controls || (signedByManager && roster === news.roster);
    if (controls || ours.hostOf(name) === peer.id) return true;
    return name !== ours.name && host === peer.id && ours.hosts.includes(host) && ours.hostOf(name) !== self;
  };
  return {
    ...withMoves(stored, news.moves?.filter(mayMove) ?? []),
    roster,
    intent: ((controls || isRostersUp) && news.intent) || stored.intent,
    guests: [...stored.guests, ...((controls && news.guests) || [])],
  };
}
