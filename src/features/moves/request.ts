// A move as it is asked for: on the host where it is typed, and then on the target and on each source.

import { randomUUID } from "node:crypto";
import { moveUnfinished } from "../../api/client/move-unfinished.js";
import { RigError } from "../../api/errors.js";
import type { DepartRequest, ExpectRequest, Moved, MoveRequest } from "../../api/gen/rigmesh/v1/moves.js";
import { checkHostId, parseSeat, splitTriple } from "../../api/names.js";
import { checkSeen } from "../../api/seen.js";
import { MoveRpc } from "../../api/services.js";
import { groupBy } from "../../base/collections.js";
import { nameSome } from "../../base/name-some.js";
import type { Call } from "../../platform/grpc/route.js";
import { teamOf } from "../seats/part.js";
import { checkTarget, extendTo } from "../spanning/guests.js";
import { onHost } from "../spanning/other-hosts.js";
import type { Context } from "./dependencies.js";
import { guidanceFiles } from "./folders/open.js";
import { afterCancel, type Departure } from "./machine.js";
import type { Moves } from "./moves.js";
import { checkFolders, seatsIn } from "./source.js";

/** For a link that an introduction has only just made possible. */
const LINK_MS = 15_000;

function refuseBareSeat({ seats: { registry, layouts } }: Context, typed: string): void {
  const all = [...registry.all(), ...layouts.all().flatMap(({ seats }) => seats)];
  const meant = all.find(({ name }) => parseSeat(name).member === typed);
  if (meant)
    throw new RigError("rig_not_found", `There is no rig "${typed}" on this host.`, `Did you mean ${meant.name}?`);
}

/** The seats that a name stands for, and for a rig then its home, each with the host that has it. */
function placesOf(context: Context, typed: string): { rig: string; places: Array<{ name: string; host: string }> } {
  const { seats, mesh } = context;
  const { registry, layouts } = seats;
  const rig = parseSeat(typed).rig || typed;
  const layout = layouts.get(rig);
  if (!layout && rig !== typed && registry.replicas(typed).length === 0) registry.requireSeat(typed);
  if (!layout && rig === typed && !registry.rig(rig)) refuseBareSeat(context, typed);
  const team = layout?.seats ?? teamOf(registry.requireRig(rig).plan, undefined, mesh.self.id);
  if (rig === typed) return { rig, places: [...team, { name: rig, host: layouts.homeOf(rig) }] };
  const places = team.filter(({ name, pool }) => name === typed || pool === typed);
  return { rig, places: places.length > 0 ? places : [{ name: registry.require(typed).name, host: mesh.self.id }] };
}

/** The source carries a move out by itself, so losing the link to it ends only the wait. */
function departFailure(source: string, names: string[], to: string, thrown: unknown): RigError {
  const error = onHost(source, thrown);
  // One that the source itself has sent says that the move was undone, or never begun.
  if (error.code !== "host_unreachable" || RigError.from(thrown).fields.host === to) return error;
  return moveUnfinished(
    `The link to ${source} broke while it was moving ${nameSome(names)} to ${to}, which does not call that off.`,
    `${source} finishes the move by itself, or keeps the seats if it cannot reach ${to}.`,
    { cause: error.code, host: source },
  );
}

/** Checks the target and every source before it changes any. */
export async function move(
  moves: Moves,
  { name, to: typed, now, yes }: MoveRequest,
  { caller, signal }: Call,
): Promise<Moved[]> {
  const { context } = moves;
  const { mesh, spanning } = context;
  const to = mesh.resolve(typed);
  const { seat, host: suffix } = splitTriple(name);
  const { rig, places } = placesOf(context, seat);
  // A seat that is on the target already is what a repeat of the command finds.
  const misplaced = suffix && places.find(({ host }) => host !== to && host !== mesh.resolve(suffix));
  if (misplaced) {
    const message = `${misplaced.name} is on ${misplaced.host}, not on ${suffix}.`;
    throw new RigError(
      "invalid_argument",
      message,
      `Name it as ${seat}, or add --host ${suffix} for another rig of that name.`,
    );
  }
  for (const place of places) checkSeen(caller, place.name, place.host);
  const leaving = places.filter(({ host }) => host !== to);
  const arriving = leaving.map((place) => place.name);
  // The move waits for the turn in which a seat asks for it.
  const detach = caller.inSeat && arriving.includes(caller.seat);
  const departOn = (host: string, names: string[], check: boolean): Promise<Moved[]> =>
    host === mesh.self.id
      ? depart(moves, { rig, names, to, now, check, detach }, signal)
      : mesh.ask(host, MoveRpc.depart, { rig, names, to, now, check, detach }, signal).then(
          ({ moved }) => moved,
          (error) => Promise.reject(check || host === to ? onHost(host, error) : departFailure(host, names, to, error)),
        );
  const onEach = async (wanted: typeof places, check: boolean): Promise<Moved[]> => {
    const calls = [...groupBy(wanted, ({ host }) => host)].map(([host, own]) =>
      departOn(
        host,
        own.map((place) => place.name),
        check,
      ),
    );
    return (await Promise.all(calls)).flat();
  };

  if (leaving.length > 0) {
    const visit = { rig, arriving, host: to, yes };
    await Promise.all([
      onEach(leaving, true),
      leaving.some(({ host }) => host !== mesh.self.id) && checkTarget(spanning, visit),
    ]);
    await extendTo(spanning, visit);
    const expectation = { rig, sources: Object.fromEntries(leaving.map((place) => [place.name, place.host])) };
    await (to === mesh.self.id ? expect(context, expectation) : mesh.ask(to, MoveRpc.expect, expectation, signal));
  }
  // A repeat of this call, after an outage, waits for what the first one handed over.
  const sent = context.moves
    .underWay()
    .filter(
      ({ side, peer, names }) =>
        side === "source" && peer === to && places.some((place) => place.host === to && names.includes(place.name)),
    );
  // To ask for the host that a seat is on calls off a move that has yet to take it.
  const asked = leaving.length > 0 ? leaving : places;
  const moved = (await Promise.all([onEach(asked, false), ...sent.map(({ id }) => moves.follow(id, signal))])).flat();
  return places.map(
    ({ name, host }) => moved.find((each) => each.name === name) ?? { name, from: host, to, outcome: "unchanged" },
  );
}

export function expect({ store, seats, moves }: Context, { rig, sources }: ExpectRequest): Promise<void> {
  return store.write(async (tx) => {
    for (const [name, peer] of Object.entries(sources)) {
      if (!seats.layouts.get(rig)?.hostOf(name))
        throw new RigError("unknown_destination_seat", `The rig ${rig} has no ${name} here.`, `Run \`rig up ${rig}\`.`);
      const expected = { side: "target", step: "expected", since: tx.now } as const;
      moves.put(tx, undefined, { ...expected, id: name, rig, peer: checkHostId(peer), names: [name] });
    }
  });
}

function alreadyMoving(name: string, { side, peer }: { side: string; peer: string }, self: string): RigError {
  const hint =
    side === "source" ? `Wait, or call that off with \`rig move ${name} --to ${self}\`.` : "Wait until it has arrived.";
  return new RigError("state_conflict", `${name} is moving ${side === "source" ? "to" : "from"} ${peer}.`, hint);
}

/** Begins the departure of those of `names` that are not on their way yet, and follows all to their end. */
export async function depart(moves: Moves, request: DepartRequest, signal: AbortSignal): Promise<Moved[]> {
  const { context } = moves;
  const { store, mesh, seats, moves: stored } = context;
  const { rig, names, to, now, check, detach } = request;
  const self = mesh.self.id;
  const underWay = (name: string) =>
    stored.underWay().find((move) => move.step !== "leaving" && move.names.includes(name));
  if (names.some((name) => name !== rig && parseSeat(name).rig !== rig))
    throw new RigError("invalid_argument", `Not all of those seats are of ${rig}.`, "Move one rig at a time.");
  if (to === self) {
    await store.write(async (tx) => {
      for (const id of new Set(names.flatMap((name) => underWay(name)?.id ?? [])))
        await stored.change(tx, id, (move) => afterCancel(move, tx.now));
    });
    return [];
  }
  const checkFree = (): void => {
    for (const name of names) {
      const move = underWay(name);
      if (move && (move.side === "target" || move.peer !== to || move.step === "returning"))
        throw alreadyMoving(name, move, self);
      if (!move && (seats.layouts.get(rig)?.hostOf(name) ?? self) !== self)
        throw new RigError("state_conflict", `${name} is no longer on ${self}.`, "Run the command again.");
    }
  };
  checkFree();
  if (check) return checkFolders(context, names, now).then(() => []);

  await mesh.link(to).waitUntilUp(LINK_MS);
  await mesh.link(to).requireStreams();
  const ids = await store.write(async (tx) => {
    checkFree();
    const joined = [...new Set(names.flatMap((name) => underWay(name)?.id ?? []))];
    for (const id of now ? joined : [])
      await stored.change(tx, id, (move) => (move.step === "waiting" ? { ...move, now } : undefined));
    const rest = names.filter((name) => !underWay(name));
    if (rest.length === 0) return joined;
    const guidance = guidanceFiles(
      context,
      rig,
      seatsIn(context, { names: rest }).map(({ plan }) => plan),
    );
    const begun = {
      side: "source",
      step: "waiting",
      since: tx.now,
      interrupted: [],
      moved: [],
    } satisfies Partial<Departure>;
    const id = randomUUID();
    stored.put(tx, undefined, { ...begun, id, rig, peer: to, names: rest, now, guidance });
    return [...joined, id];
  });
  if (detach) return names.map((name) => ({ name, from: self, to, outcome: "waiting" }));
  return (await Promise.all(ids.map((id) => moves.follow(id, signal)))).flat();
}
