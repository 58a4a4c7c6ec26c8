import { attempt, RigError } from "../../api/errors.js";
import type { Handover } from "../../api/gen/rigmesh/v1/moves.js";
import { checkId } from "../../api/names.js";
import { needsManage } from "../../api/remote.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Settlement } from "../hosts/records.js";
import type { Context } from "./dependencies.js";
import { afterResult, afterStart, type Move, problemOf } from "./machine.js";
import { HANDOVER, MOVE_RESULT, MOVE_START } from "./records.js";
import { namesIn } from "./target.js";

/** Whether this host has agreed to take that seat or home from `peer`. */
export function isExpected(move: Move | undefined, peer: string): boolean {
  return move?.step === "expected" && move.peer === peer;
}

function epochsOf({ rig, seats, homeEpoch }: Handover): Array<{ name: string; epoch: number }> {
  return homeEpoch === undefined ? seats : [...seats, { name: rig, epoch: homeEpoch }];
}

async function takeOver(
  tx: Transaction,
  context: Context,
  peer: string,
  handover: Handover,
): Promise<RigError | undefined> {
  const { seats, moves, mesh } = context;
  const { id, rig } = handover;
  const names = attempt(() => checkId(id) && namesIn(handover));
  if (names instanceof RigError || !names) return names || undefined;
  const layout = await seats.layouts.read(tx, rig);
  if (!layout) return new RigError("rig_not_found", `${mesh.self.id} has no part in the rig ${rig}.`, "Move it again.");
  if (epochsOf(handover).every(({ name, epoch }) => epoch <= layout.epochOf(name))) {
    // A repeat. Its sender may have been restored from a backup, and so be waiting for a result that it once had.
    if (!(await moves.read(tx, id))) mesh.report(tx, peer, MOVE_RESULT, id, { id, moved: [] });
    return undefined;
  }
  const consents = await Promise.all(names.map((name) => moves.read(tx, name)));
  if (!consents.every((move) => isExpected(move, peer))) return needsManage(mesh.self.id, peer);
  for (const consent of consents) moves.put(tx, consent, undefined);
  moves.put(tx, undefined, {
    id,
    rig,
    peer,
    names,
    since: tx.now,
    side: "target",
    step: "receiving",
    handover,
    moved: [],
  });
  for (const { name, epoch } of epochsOf(handover))
    await seats.layouts.move(tx, rig, { name, host: mesh.self.id, epoch });
  await seats.layouts.announce(tx, rig);
  return undefined;
}

/** Seats that the target refused, or that it was removed before it had, are this host's again. Their files never left. */
async function takeBack(tx: Transaction, { seats, moves, mesh }: Context, id: string, why: RigError): Promise<void> {
  const move = await moves.read(tx, id);
  if (move?.step !== "sent") return;
  const { rig, names, peer } = move;
  moves.put(tx, move, { ...move, step: "returning", since: tx.now, problem: problemOf(why) });
  for (const name of names) {
    const last = (await seats.layouts.read(tx, rig))?.moveOf(name);
    if (last?.host === peer) await seats.layouts.move(tx, rig, { name, host: mesh.self.id, epoch: last.epoch + 1 });
  }
  await seats.layouts.announce(tx, rig);
}

export function registerMoveRecords(context: Context): void {
  const { mesh, moves, seats } = context;
  const settle = async (tx: Transaction, peer: string, settlements: Settlement[]): Promise<void> => {
    for (const { subject, outcome } of settlements)
      if (outcome.kind === "refused") await takeBack(tx, context, subject, outcome.error);
      else if (outcome.kind === "abandoned") await takeBack(tx, context, subject, removed(peer));
  };
  mesh.handlers.register(HANDOVER, {
    async receive(tx, peer, arrivals) {
      const answers: Array<RigError | undefined> = [];
      for (const { record } of arrivals) answers.push(await takeOver(tx, context, peer.id, record));
      return answers;
    },
    settle,
  });
  mesh.handlers.register(MOVE_START, {
    async receive(tx, peer, arrivals) {
      for (const { record } of arrivals)
        await moves.change(tx, record.id, (move) => (move.peer === peer.id ? afterStart(move, tx.now) : undefined));
      return [];
    },
  });
  mesh.handlers.register(MOVE_RESULT, {
    async receive(tx, peer, arrivals) {
      for (const { record } of arrivals) {
        const move = await moves.read(tx, record.id);
        if (move?.peer !== peer.id || move.step !== "sent") continue;
        const { problem, moved } = record;
        const next = problem
          ? { ...move, problem: problemOf(RigError.parse(JSON.stringify(problem))) }
          : afterResult(move, moved, tx.now);
        moves.put(tx, move, next);
        // A change of home is believed only from the old one.
        if (!problem) await seats.layouts.announce(tx, move.rig);
      }
      return [];
    },
  });
  mesh.membership.onRemove.push(async (tx, peer) => {
    // The one has its seats, and will never say so. The other will send no more.
    for (const { id } of moves.underWay().filter((move) => move.peer === peer))
      await moves.change(tx, id, (move) => afterResult(move, [], tx.now) ?? afterStart(move, tx.now));
  });
}

function removed(host: string): RigError {
  return new RigError("unknown_host", `${host} was removed before it had answered.`, "Move it to another host.");
}
