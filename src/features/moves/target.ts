// What the steps of a move do on the host that takes the seats.

import { eq } from "drizzle-orm";
import { AGENT_CLIS } from "../../api/agent-clis.js";
import { RigError } from "../../api/errors.js";
import type { Handover, MovingBranch, MovingSeat } from "../../api/gen/rigmesh/v1/moves.js";
import { parseSeat } from "../../api/names.js";
import { isWithin } from "../../base/is-within.js";
import { Git } from "../../platform/git/git.js";
import { realPath } from "../../platform/git/worktree.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { checkFiles } from "../attachments/files.js";
import { transfers } from "../attachments/tables.js";
import { checkNotInTheWay, fastForward, readBranch, requireCheckout } from "../merges/fast-forward.js";
import { type Notice, UNPAUSE_TOPIC } from "../messages/notices.js";
import { readPart } from "../seats/source.js";
import type { SeatPlan } from "../seats/spec/plan.js";
import { RigFolder } from "../spanning/rig-folder.js";
import { firstInLine } from "../supervision/work.js";
import { unpackConversation } from "./conversation.js";
import type { Context } from "./dependencies.js";
import { checkBranchName, laterCommit } from "./folders/branches.js";
import { folderOf } from "./folders/open.js";
import { takeFolder } from "./folders/take.js";
import type { Arrival } from "./machine.js";

export function namesIn({ rig, seats, homeEpoch }: Handover): string[] {
  const names = seats.map(({ name }) => name);
  if (names.some((name) => parseSeat(name).rig !== rig))
    throw new RigError("protocol_mismatch", "A move is not well formed.", "Run the same rigmesh on both ends.");
  return homeEpoch === undefined ? names : [...names, rig];
}

/** The seat as it will run here. Its worktree is made if it has none. */
async function placed({ seats, spanning }: Context, name: string): Promise<SeatPlan> {
  const { worktrees, lifecycle } = seats;
  const env = lifecycle.lastEnvironment(name);
  const plan = await worktrees.place(spanning.planOf(name), env);
  await worktrees.create(
    [plan],
    env,
    () => false,
    async () => {},
  );
  return plan;
}

function repositoryOf({ home, spanning }: Context, rig: string, { seat }: MovingBranch): string {
  const folder = seat ? spanning.planOf(seat).cwd : readPart(new RigFolder(home, rig).part)?.plan.merge?.folder;
  if (folder) return folder;
  throw new RigError("state_conflict", `${rig} has no merge queue here.`, `Run \`rig up ${rig}\`.`);
}

/** With `from`, it fetches the commits from that host and only tries them. */
async function takeFolders(
  context: Context,
  handover: Handover,
  plans: Map<string, SeatPlan>,
  from?: string,
): Promise<void> {
  const { home, seats, commits, signal } = context;
  const staying = seats.registry.all().flatMap(({ name }) => (plans.has(name) ? [] : seats.registry.requireSeat(name)));
  for (const snapshot of handover.folders) {
    const plan = plans.get(snapshot.seat);
    const folder = plan && (await folderOf(context, plan));
    if (!folder) {
      const message = `${plan?.cwd}, the folder of ${snapshot.seat}, is not in a git repository, so its work cannot go there.`;
      throw new RigError("not_a_repository", message, "Clone the project there.");
    }
    if (from) await commits.fetch({ commit: snapshot.commit, from, into: folder.top }, signal);
    const isIn = (path: string, above: string): boolean => isWithin(realPath(path), realPath(above));
    const isOwn = isIn(folder.top, home) && !staying.some((seat) => isIn(seat.plan.cwd, folder.top));
    await takeFolder(folder, snapshot, { dryRun: from !== undefined, isOwn, isWorktree: Boolean(plan.worktree) });
  }
  for (const branch of handover.branches) {
    const git = new Git(repositoryOf(context, handover.rig, branch), process.env);
    const { name, commit } = branch;
    await checkBranchName(git, name);
    if (!from) {
      await fastForward(git, name, commit);
      continue;
    }
    await commits.fetch({ commit, from, into: git.folder }, signal);
    // A folder that is on the branch has brought it along.
    if (handover.folders.some((snapshot) => snapshot.branch === name && snapshot.head === commit)) continue;
    const ours = await readBranch(git, await requireCheckout(git), name);
    if (ours.tip && (await laterCommit(git, name, ours.tip, commit)) !== ours.tip)
      await checkNotInTheWay(git, ours, commit);
  }
}

async function plansOf(context: Context, { seats }: Handover): Promise<Map<string, SeatPlan>> {
  const plans = new Map<string, SeatPlan>();
  for (const { name } of seats) plans.set(name, await placed(context, name));
  return plans;
}

/** Fetches all that a hand-over names, and refuses it if it would not fit. The source can still turn back. */
export async function stage(context: Context, handover: Handover, from: string): Promise<void> {
  const archives = handover.seats.flatMap(
    ({ conversation }) => checkFiles(conversation?.archive && [conversation.archive]) ?? [],
  );
  await Promise.all([
    context.itemStore.attachments.pullAndKeep(archives, from, context.signal),
    plansOf(context, handover).then((plans) => takeFolders(context, handover, plans, from)),
  ]);
}

export async function unpack(context: Context, { handover }: Arrival): Promise<void> {
  const { seats, itemStore } = context;
  // The file may have dropped a seat meanwhile, or the rig may have been deleted.
  const isHere = (name: string | undefined): boolean =>
    seats.layouts.get(handover.rig)?.hostOf(name ?? handover.rig) === itemStore.self;
  const kept: Handover = {
    ...handover,
    seats: handover.seats.filter(({ name }) => isHere(name)),
    folders: handover.folders.filter(({ seat }) => isHere(seat)),
    branches: handover.branches.filter(({ seat }) => isHere(seat)),
  };
  const plans = await plansOf(context, kept);
  await takeFolders(context, kept, plans);
  for (const { name, conversation } of kept.seats) {
    const plan = plans.get(name);
    for (const runtime of Object.values(seats.registry.runtimes)) runtime.forget?.(context.home, name);
    if (!plan || !conversation) continue;
    const env = { ...seats.lifecycle.lastEnvironment(name), ...plan.env };
    await unpackConversation(itemStore.attachments.files, plan, env, conversation);
  }
}

/** The notice that lets an agent go on is typed as its user's words, so it has none of the other host's. */
function noticesFor(
  { mesh }: Context,
  { peer }: Arrival,
  { name, interrupted, notes }: MovingSeat,
  cwd: string,
): Array<Omit<Notice, "to">> {
  const body = [
    `You have been moved from ${peer} to ${mesh.self.id}, and your folder is now ${cwd}.`,
    "Your conversation, your items and your work in git came with you. Files that git ignores did not, nor did running commands.",
    ...notes.map((note) => `Note: ${note.slice(0, 2000)}.`),
    ...(interrupted ? [] : ["Go on with your work if you have any. This needs no answer."]),
  ].join("\n");
  const goOn = {
    body: "The move cut your last turn short. Go on with it.",
    merge: { topic: UNPAUSE_TOPIC, subject: name },
  };
  return [{ body }, ...(interrupted ? [goOn] : [])];
}

/** Puts the word of its move ahead of each agent's waiting messages. */
export async function welcome(
  tx: Transaction,
  context: Context,
  move: Arrival,
  cwds: Map<string, string>,
): Promise<void> {
  const { seats, itemStore } = context;
  for (const seat of move.handover.seats) {
    const runtime = seats.registry.find(seat.name)?.runtime ?? "";
    if (!(runtime in AGENT_CLIS) && runtime !== "stub") continue;
    const notices = noticesFor(context, move, seat, cwds.get(seat.name) ?? "");
    const first = (await firstInLine(tx.db, seat.name))?.seq;
    const seqOf = (index: number): number => (first === undefined ? tx.seq() : first - notices.length + index);
    await itemStore.messages.notify(
      tx,
      notices.map((notice, index) => ({ ...notice, to: seat.name, seq: seqOf(index) })),
    );
  }
}

export async function foldersOf({ seats, spanning }: Context, { names }: Arrival): Promise<Map<string, string>> {
  const cwds = new Map<string, string>();
  for (const name of names.filter((each) => seats.registry.seat(each)))
    cwds.set(name, (await seats.worktrees.place(spanning.planOf(name), process.env)).cwd);
  return cwds;
}

export async function isFetching({ store }: Context, { peer, rig }: Arrival): Promise<boolean> {
  const waiting = await store.db
    .selectDistinct({ seat: transfers.toSeat })
    .from(transfers)
    .where(eq(transfers.fromHost, peer));
  return waiting.some(({ seat }) => parseSeat(seat).rig === rig);
}
