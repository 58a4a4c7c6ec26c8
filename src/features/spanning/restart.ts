import { RigError } from "../../api/errors.js";
import type { SeatChange } from "../../api/gen/rigmesh/v1/seats.js";
import { RestartRecord } from "../../api/gen/rigmesh/v1/spanning.js";
import { parseSeat } from "../../api/names.js";
import type { Call } from "../../platform/grpc/route.js";
import type { RecordKind } from "../hosts/records.js";
import type { Layout } from "../layouts/layout.js";
import { readPart, rereadFile } from "../seats/source.js";
import { checkRepositories, draftLayout } from "./draft.js";
import { AWAY, applyOn, unlessAway } from "./other-hosts.js";
import { sealPack } from "./pack.js";
import type { Spanning } from "./spanning.js";

const RESTART: RecordKind<RestartRecord> = { name: "rig.restart", codec: RestartRecord, work: false };

/** Carries out the restarts that were asked for while this host was away. */
export function receiveRestarts(spanning: Spanning): void {
  const { parts } = spanning;
  parts.mesh.handlers.register(RESTART, {
    receive: async (tx, peer, arrivals) =>
      arrivals.map(({ record }) => {
        tx.afterCommit(
          () => void restartHere(spanning, record, peer).catch((err) => parts.log.warn({ err }, "a restart failed")),
        );
        return undefined;
      }),
  });
}

/** On the host that has the file, the seat starts as that now describes it. */
export async function restart(
  spanning: Spanning,
  known: Layout,
  request: RestartRecord,
  env: NodeJS.ProcessEnv,
  check?: () => Promise<void>,
): Promise<SeatChange> {
  const { mesh, store, seats } = spanning.parts;
  const seat = known.seats.find(({ name }) => name === request.seat) ?? seats.registry.requireSeat(request.seat).plan;
  const host = known.hostOf(seat.name) ?? spanning.self;
  if (!known.up)
    throw new RigError("seat_not_running", `The rig ${known.name} is stopped.`, `Run \`rig up ${known.name}\`.`);
  const layout =
    known.origin === spanning.self
      ? await spanning.changes.run(known.name, () => refresh(spanning, known.name, seat.name))
      : known;
  if (host === spanning.self) {
    await spanning.own.apply(layout.name);
    return { ...(await seats.lifecycle.restart(seat.name, { env, fresh: request.fresh }, check)), host };
  }
  // Only a restart that is known not to have begun is queued, or the seat could be restarted twice.
  if ([layout.home, layout.origin].includes(spanning.self) && (await unlessAway(mesh, host, async () => {})) === AWAY) {
    await store.write((tx) => mesh.report(tx, host, RESTART, seat.name, request));
    return {
      sessionName: seat.name,
      runtime: seat.runtime,
      host,
      outcome: "waiting",
      detail: `it restarts when ${host} is back`,
    };
  }
  const {
    seats: [change],
  } = await applyOn(mesh, host, { layout: layout.stored, arriving: [], restart: request });
  return { sessionName: seat.name, runtime: seat.runtime, outcome: "failed", ...change, host };
}

export async function restartHere(
  spanning: Spanning,
  { seat, fresh }: RestartRecord,
  peer: Call["peer"],
): Promise<SeatChange> {
  const { layouts, lifecycle } = spanning.parts.seats;
  const { rig } = parseSeat(seat);
  layouts.requireControl(rig, peer);
  await spanning.own.apply(rig);
  return lifecycle.restart(seat, { fresh, env: process.env });
}

/** Gives the rig's hosts one seat's plan as the file now has it. The rig keeps its seats, its places and its jobs. */
async function refresh(spanning: Spanning, rig: string, seat: string): Promise<Layout> {
  const { registry, layouts } = spanning.parts.seats;
  await spanning.own.apply(rig);
  const record = registry.requireRig(rig);
  const [layout, source, last] = [layouts.get(rig), rereadFile(record), readPart(record.plan.part ?? "")?.plan];
  if (!layout) throw new RigError("rig_not_found", `The rig ${rig} has been deleted.`, "See `rig ps`.");
  if (source.plan.part || !last) return layout;
  const wanted = source.plan.seats.find(({ name }) => name === seat);
  if (!wanted)
    throw new RigError(
      "unknown_destination_seat",
      `${source.plan.file} no longer has ${seat}.`,
      `Run \`rig up ${rig}\`.`,
    );
  const seats = last.seats.map((each) => (each.name === seat ? wanted : each));
  const sealed = await sealPack({ ...source, plan: { ...source.plan, seats, jobs: last.jobs } }, spanning.self);
  if (sealed.sha256 === layout.stored.roster.pack) return layout;
  await checkRepositories(sealed.pack, false, spanning.packs.of(layout));
  return spanning.packs.offering(rig, sealed, [], async () => {
    await spanning.packs.keep(rig, sealed);
    return spanning.publish(draftLayout(spanning.parts, layout.stored, sealed, layout.stored.roster).stored);
  });
}
