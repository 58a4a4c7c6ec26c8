import { RigError } from "../../api/errors.js";
import type { RigChange, SeatSummary } from "../../api/gen/rigmesh/v1/seats.js";
import { needsManage } from "../../api/remote.js";
import { PartRpc, SeatRpc } from "../../api/services.js";
import { type Call, type Route, route } from "../../platform/grpc/route.js";
import { checkLayout, Layout } from "../layouts/layout.js";
import { environment } from "../seats/handlers.js";
import { checkSeatSeen } from "../seats/seen.js";
import { findSource } from "../seats/source.js";
import { seatsOfRig, summarize } from "./listing.js";
import { restartHere, restart as restartSeat } from "./restart.js";
import type { Spanning } from "./spanning.js";

/** The verbs that take a whole rig, whether or not it spans hosts, and what its hosts ask of each other. */
export function spanningRoutes(spanning: Spanning, spending: (seat: string) => Partial<SeatSummary>): Route[] {
  const { self, parts } = spanning;
  const { mesh, store, seats, work } = parts;
  const { registry, lifecycle, overview, layouts } = seats;
  /** The others believe only these two, so any other host asks the home. */
  const decides = ({ home, origin }: Layout): boolean => home === self || origin === self;
  const spanningRigs = (only: string | undefined, wholeRigs: boolean, call: Call): Layout[] =>
    wholeRigs && !call.peer ? layouts.all().filter(({ name }) => (only ?? name) === name) : [];
  const seatsHere = async (rig: string | undefined): Promise<SeatSummary[]> =>
    rig !== undefined && layouts.get(rig) && !registry.rig(rig)
      ? []
      : (await overview.seats(rig, work)).map((seat) => Object.assign(seat, spending(seat.canonicalSessionName)));
  const onlyHere = (thrown: unknown, { home, origin }: Layout): string => {
    const { code, message } = RigError.from(thrown);
    if (!["remote_denied", "host_unreachable", "unknown_host", "rig_not_found"].includes(code)) throw thrown;
    return `${message} So this covers only the seats on ${self}. For the whole rig, run it on ${[...new Set([home, origin])].join(" or ")}.`;
  };
  const peerOf = ({ peer }: Call): { id: string; manage: boolean } => peer ?? { id: self, manage: true };

  return [
    route(SeatRpc.up, async (request, call, forward) => {
      const options = { ...request, env: environment(request.env, call), work };
      if (request.all) return { rigs: await lifecycle.restoreAll(options) };
      const layout = layouts.get(request.target);
      const one = async (change: Promise<RigChange>): Promise<{ rigs: RigChange[] }> => ({ rigs: [await change] });
      if (!layout || layout.origin === self)
        return one(spanning.up(findSource(registry, request.target, request.directory, request.cwd), options));
      if (request.cwd !== undefined)
        throw new RigError(
          "invalid_argument",
          `The file of ${layout.name} is on ${layout.origin}.`,
          "Give --cwd there.",
        );
      if (decides(layout)) return one(spanning.resume(layout.name, options));
      return forward(layout.home, { ...request, env: {}, directory: undefined }).catch((error) => {
        const warnings = [onlyHere(error, layout)];
        return one(spanning.resume(layout.name, { ...options, hereOnly: true }, warnings));
      });
    }),
    route(SeatRpc.down, async ({ name, delete: forget }, _call, forward) => {
      const layout = layouts.get(name);
      if (!layout) return lifecycle.down(name, forget);
      if (decides(layout)) return spanning.down(name, forget);
      return forward(layout.home).catch(async (error) => {
        const warning = onlyHere(error, layout);
        const result = await spanning.down(name, forget, { hereOnly: true });
        return { ...result, warnings: [warning, ...result.warnings] };
      });
    }),
    {
      ...route(SeatRpc.restart, ({ seat, env, fresh }, call) => {
        const layout = layouts.of(seat);
        const check = (): Promise<void> => checkSeatSeen(seats.monitor, seat, call.caller);
        // A peer is never passed on to a third host.
        if (!layout || (call.peer && !registry.seat(seat)))
          return lifecycle.restart(seat, { fresh, env: environment(env, call) }, check);
        return restartSeat(spanning, layout, { seat, fresh }, environment(env, call), check);
      }),
      findsItsSeat: true,
    },
    route(SeatRpc.listRigs, async ({ rig, wholeRigs }, call) => {
      const whole = spanningRigs(rig, wholeRigs, call);
      const here = rig !== undefined && whole.length > 0 ? [] : await overview.rigs(rig);
      const summaries = whole.map(async (layout) =>
        summarize(layout, await seatsOfRig(mesh, layout, await seatsHere(layout.name))),
      );
      const plain = here.filter(({ name }) => !whole.some((layout) => layout.name === name));
      return { rigs: [...plain, ...(await Promise.all(summaries))].sort((a, b) => (a.name < b.name ? -1 : 1)) };
    }),
    route(SeatRpc.listSeats, async ({ rig, wholeRigs }, call) => {
      const [whole, here] = [spanningRigs(rig, wholeRigs, call), await seatsHere(rig)];
      const spread = whole.map((layout) =>
        seatsOfRig(
          mesh,
          layout,
          here.filter(({ rigName }) => rigName === layout.name),
        ),
      );
      const plain = here.filter(({ rigName }) => !whole.some(({ name }) => name === rigName));
      return { seats: [...plain, ...(await Promise.all(spread)).flat()] };
    }),

    route(PartRpc.check, async (request, call) => {
      const [layout, peer] = [new Layout(checkLayout(request.layout)), peerOf(call)];
      const known = layouts.get(layout.name)?.stored;
      const isKnown = known?.id === layout.stored.id && known.roster.pack === layout.stored.roster.pack;
      if (isKnown) layouts.requireControl(layout.name, peer);
      else if (!peer.manage) throw needsManage(self, peer.id);
      const clash = layouts.nameClash(layout.stored);
      if (clash) throw clash;
      const { arriving, needsLogin } = request;
      return spanning.checkHere({ layout, arriving, needsLogin, env: process.env }, peer.id);
    }),
    route(PartRpc.apply, async ({ layout, arriving, restart }, call) => {
      const [{ name }, peer] = [checkLayout(layout), peerOf(call)];
      // Also of a rig that it has just deleted.
      if (layouts.row(name)?.layout.home !== peer.id) layouts.requireControl(name, peer);
      const refusal = await store.write((tx) => layouts.receive(tx, peer, { layout, reply: true }));
      if (refusal) throw refusal;
      if (restart) return { stopped: 0, warnings: [], seats: [await restartHere(spanning, restart, peer)] };
      return spanning.own.apply(name, arriving);
    }),
  ];
}
