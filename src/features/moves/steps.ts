import type { Moved } from "../../api/gen/rigmesh/v1/moves.js";
import type { Context } from "./dependencies.js";
import type { Arrival, Departure, Steps } from "./machine.js";
import { MOVE_RESULT } from "./records.js";
import { busySeats, clearUp, handOver, offer, stopSeats } from "./source.js";
import { foldersOf, isFetching, unpack, welcome } from "./target.js";

async function start({ seats, mesh }: Context, move: Departure | Arrival): Promise<Moved[]> {
  const { rig, names, peer } = move;
  const changes = await seats.lifecycle.resume(rig, names);
  return names.map((name) => {
    const { outcome, detail } = changes.find(({ sessionName }) => sessionName === name) ?? {};
    const notes = move.side === "target" ? move.handover.seats.find((seat) => seat.name === name)?.notes : [];
    const status = seats.registry.seat(name)?.status ?? "home";
    const details = [detail ?? [], notes ?? []].flat().join("; ");
    return { name, from: peer, to: mesh.self.id, outcome: outcome ?? status, detail: details || undefined };
  });
}

/** The steps as a real host takes them. */
export function stepsOf(context: Context): Steps {
  const { store, moves, mesh, merges } = context;
  /** By move: lets the merge queue of a home go on. */
  const releases = new Map<string, () => void>();
  function release({ id }: { id: string }): void {
    if (moves.get(id)?.step === "packing") return;
    releases.get(id)?.();
    releases.delete(id);
  }
  moves.on("change", release);
  return {
    now: () => store.clock.now(),
    save: (move, next) => moves.save(move, next),
    busySeats: (move) => busySeats(context, move),
    async stop(move) {
      const { id, rig, names } = move;
      if (names.includes(rig) && !releases.has(id)) releases.set(id, await merges.hold(rig, context.signal));
      if (moves.get(id)?.step !== "packing") return release(move);
      await stopSeats(context, move);
    },
    offer: (move) => offer(context, move),
    handOver: (move, handover) =>
      moves.save(move, { ...move, step: "sent", since: store.clock.now() }, (tx) =>
        handOver(tx, context, move, handover),
      ),
    clearUp: async (move) => clearUp(context, move),
    unpack: (move) => unpack(context, move),
    async welcome(move) {
      const folders = await foldersOf(context, move);
      const next: Arrival = { ...move, step: "starting", since: store.clock.now(), problem: undefined };
      await moves.save(move, next, (tx) => welcome(tx, context, move, folders));
    },
    start: (move) => start(context, move),
    isFetching: (move) => isFetching(context, move),
    confirm: (move) =>
      moves.save(move, undefined, (tx) =>
        mesh.report(tx, move.peer, MOVE_RESULT, move.id, { id: move.id, moved: move.moved }),
      ),
  };
}
