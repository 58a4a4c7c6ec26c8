// What the steps of a move do on the host that gives the seats away.
import { and, eq, sql } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import type { Handover, MovingBranch, MovingSeat } from "../../api/gen/rigmesh/v1/moves.js";
import { MoveRpc } from "../../api/services.js";
import { nameSome } from "../../base/name-some.js";
import { visible } from "../../base/visible.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Layout } from "../layouts/layout.js";
import { handOverMessages } from "../messages/forward.js";
import { items } from "../queue/tables.js";
import { transferItemsOf } from "../queue/transfer.js";
import { writeGuidance } from "../seats/guidance.js";
import type { Seat } from "../seats/seat.js";
import { SeatWorktree } from "../seats/worktrees/seat-worktree.js";
import { onHost } from "../spanning/other-hosts.js";
import { firstInLine } from "../supervision/work.js";
import { packConversation } from "./conversation.js";
import type { Context } from "./dependencies.js";
import { giveFolder } from "./folders/give.js";
import { remember } from "./folders/lineage.js";
import { folderOf, guidanceFiles } from "./folders/open.js";
import { checkSettled, type Folder } from "./folders/snapshot.js";
import type { Departure } from "./machine.js";
import { HANDOVER, MOVE_START } from "./records.js";

const HANDOVER_ENDS_MS = 30_000;

export function seatsIn({ seats }: Context, { names }: { names: string[] }): Seat[] {
  return names.flatMap((name) => seats.registry.seat(name) ?? []);
}

/** Refuses folders that could not be taken along as they are, unless a turn that is waited for may yet mend that. */
export async function checkFolders(context: Context, names: string[], now: boolean): Promise<void> {
  if (!now && (await busySeats(context, { names })).length > 0) return;
  const distinct = new Map(seatsIn(context, { names }).map(({ plan }) => [plan.cwd, plan]));
  for (const plan of distinct.values()) {
    const folder = await folderOf(context, plan);
    if (folder) checkSettled(folder);
  }
}

/** A worker's turn is its items, and a program that is no agent has none. */
async function isBusy({ store, itemStore }: Context, seat: Seat): Promise<boolean> {
  const { name, runtime } = seat.plan;
  if (seat.status !== "running") return seat.status === "starting";
  if (runtime === "worker") {
    const held = and(sql`state = 'in-progress'`, eq(items.claimedBy, name), eq(items.host, itemStore.self));
    return (await store.db.$count(items, held)) > 0;
  }
  // In this order, since the message that is being handed over begins a turn.
  if ((await firstInLine(store.db, name))?.stage === "handing") return true;
  return seat.control !== undefined && ["running", "needs_input"].includes(await seat.activity());
}

export async function busySeats(context: Context, move: { names: string[] }): Promise<string[]> {
  const seats = seatsIn(context, move);
  const busy = await Promise.all(seats.map((seat) => isBusy(context, seat)));
  return seats.flatMap(({ plan }, index) => (busy[index] ? plan.name : []));
}

/** Resolves once it is known, of each message that was being handed over, whether it went in. */
export async function stopSeats(context: Context, move: Departure): Promise<void> {
  const { store, seats, itemStore, signal } = context;
  // So that the agent ends its turn in its conversation, and does not leave a tool call open there.
  await Promise.allSettled(seatsIn(context, { names: move.interrupted }).map(({ control }) => control?.interrupt()));
  await seats.lifecycle.halt(move.rig, move.names);
  for (const name of move.names) {
    const ended = async (): Promise<true | undefined> =>
      (await firstInLine(store.db, name))?.stage !== "handing" || undefined;
    if (await itemStore.messages.messageStore.settled.until([name], HANDOVER_ENDS_MS, signal, ended)) continue;
    throw new RigError("timeout", `It is not known whether ${name} got its last message.`, "See `rig outbox`.");
  }
}

function requireLayout(layout: Layout | undefined, { rig, names }: Departure, self: string): Layout {
  const gone = names.find((name) => layout?.hostOf(name) !== self);
  if (layout && gone === undefined) return layout;
  throw new RigError("state_conflict", `${gone ?? rig} is no longer on ${self}.`, "See `rig ps --nodes`.");
}

/** Packs what goes, and has the target fetch and check it. */
export async function offer(context: Context, move: Departure): Promise<Handover> {
  const { home, seats, mesh, commits, merges, itemStore, signal } = context;
  const { id, rig, peer, names } = move;
  const layout = requireLayout(seats.layouts.get(rig), move, mesh.self.id);
  const nextEpoch = (name: string): number => layout.epochOf(name) + 1;
  const handover: Handover = { id, rig, seats: [], folders: [], branches: [] };
  const lend = async (folder: string, commit: string): Promise<void> => {
    await commits.pin(folder, commit);
    await commits.lendForCall(commit, peer);
  };
  const given = new Map<string, { folder: Folder; commit: string; notes: string[] }>();

  /** Gives what the seat should know of its folder. */
  async function packFolder({ plan }: Seat): Promise<string[]> {
    const folder = await folderOf(context, plan);
    if (!folder) return [`the files in ${plan.cwd} stay on ${mesh.self.id}, as that is in no git repository`];
    const known = given.get(folder.top);
    if (known) return known.notes;
    const { snapshot, left } = await giveFolder(folder, plan.name);
    await lend(folder.top, snapshot.commit);
    handover.folders.push(snapshot);
    const { branch: name } = new SeatWorktree(home, plan);
    const commit = plan.worktree && snapshot.branch !== name && (await folder.git.commit(`refs/heads/${name}`));
    if (commit) await addBranch(folder.top, { seat: plan.name, name, commit });
    const notes = left.length > 0 ? [`${nameSome(left.map(visible))} stayed in ${folder.top} on ${mesh.self.id}`] : [];
    given.set(folder.top, { folder, commit: snapshot.commit, notes });
    return notes;
  }
  async function addBranch(folder: string, branch: MovingBranch): Promise<void> {
    await lend(folder, branch.commit);
    handover.branches.push(branch);
  }

  for (const seat of seatsIn(context, move)) {
    const { name } = seat.plan;
    const [conversation, notes] = await Promise.all([
      packConversation(itemStore.attachments.files, seat.plan),
      packFolder(seat),
    ]);
    if (conversation?.archive) await itemStore.attachments.lend([conversation.archive], peer);
    const moving: MovingSeat = { name, epoch: nextEpoch(name), interrupted: move.interrupted.includes(name), notes };
    handover.seats.push({ ...moving, conversation });
  }
  if (names.includes(rig)) {
    handover.homeEpoch = nextEpoch(rig);
    const merge = seats.registry.rig(rig)?.plan.merge;
    const tip = merge && (await merges.tipOf(rig));
    if (merge && tip) await addBranch(merge.folder, { name: tip.into, commit: tip.commit });
  }
  await mesh.ask(peer, MoveRpc.stage, handover, signal).catch((error) => Promise.reject(onHost(peer, error)));
  for (const { folder, commit } of given.values()) await remember(folder, commit, []);
  return handover;
}

/** The one commit in which the seats and the home change hands. */
export async function handOver(tx: Transaction, context: Context, move: Departure, handover: Handover): Promise<void> {
  const { seats, mesh, itemStore, moveHome } = context;
  const { id, rig, peer: host } = move;
  requireLayout(await seats.layouts.read(tx, rig), move, mesh.self.id);
  mesh.checkReady(host);
  // Ahead of the hand-over, so that the target has them all before anyone can send there.
  for (const { name, epoch } of handover.seats)
    await handOverMessages(tx, itemStore.messages.messageStore, { name, host, epoch });
  mesh.outbox.add(tx, host, HANDOVER, id, handover);
  for (const { name, epoch } of handover.seats) {
    await transferItemsOf(tx, itemStore, name, host);
    await seats.layouts.move(tx, rig, { name, host, epoch });
  }
  if (handover.homeEpoch !== undefined) {
    await moveHome(tx, rig, host);
    await seats.layouts.move(tx, rig, { name: rig, host, epoch: handover.homeEpoch });
  }
  mesh.outbox.add(tx, host, MOVE_START, id, { id });
}

/** The agent's own files and the seat's folder stay while it is in the rig, so a move back finds what git ignores. */
export function clearUp(context: Context, { rig, names, guidance }: Departure): void {
  const { home, seats } = context;
  const { registry } = seats;
  // It may have come back already, by way of a third host.
  for (const name of names.filter((each) => each !== rig && !registry.seat(each)))
    for (const runtime of Object.values(registry.runtimes)) runtime.forget?.(home, name);
  const inUse = guidanceFiles(context, rig, registry.rig(rig)?.plan.seats ?? []);
  writeGuidance(rig, new Map(guidance.flatMap((file) => (inUse.includes(file) ? [] : [[file, new Map()]]))));
}
