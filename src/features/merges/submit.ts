import type { Caller } from "../../api/caller.js";
import { RigError } from "../../api/errors.js";
import { Merge, type SubmitMergeRequest } from "../../api/gen/rigmesh/v1/merges.js";
import { checkId, OPERATOR, parseSeat, splitTriple, triple } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import { Repository } from "../../platform/git/repository.js";
import { findItem } from "../queue/find.js";
import { changeOf, itemNotFound, sourceOf } from "../queue/item.js";
import { isApproval } from "../queue/questions.js";
import { claimsOn, queuesOf } from "../supervision/work.js";
import { loadMerge } from "./merge-store.js";
import type { Merges } from "./merges.js";
import { sendSubmission } from "./peer-sync.js";
import { startMerge } from "./run.js";
import { HISTORY_READ, RETURNED_TAG } from "./send-back.js";

type Submitted = Pick<Merge, "commit" | "branch" | "author" | "item">;

/** The rigs of this host that have a queue, here or at their home. */
export function rigsWithQueue(merges: Merges): string[] {
  return merges.parts.seats.registry.allRigs().flatMap(({ name, plan }) => (plan.merge ? name : []));
}

export function onlyQueue(merges: Merges, rigs = rigsWithQueue(merges)): string {
  const [rig, another] = rigs;
  if (rig && !another) return rig;
  if (rig)
    throw new RigError(
      "invalid_argument",
      "Several rigs have a merge queue.",
      `Name one with --rig: ${rigs.join(", ")}.`,
    );
  const hint = "Give the rig's file `merge: { into: main }`, and run `rig up` again.";
  throw new RigError("no_merge_queue", `No rig on ${merges.self} has a merge queue.`, hint);
}

/** The rig that is meant and the host of its queue. The rig is empty if that host is to choose. */
export async function findQueue(
  merges: Merges,
  {
    rig: named,
    host,
    directory,
  }: { rig?: string | undefined; host?: string | undefined; directory?: string | undefined },
  seats: string[] = [],
): Promise<{ rig: string; host: string }> {
  const { self, mesh, layouts } = merges;
  const rigs = rigsWithQueue(merges);
  const given = host === undefined ? self : mesh.resolve(host);
  const own = named ?? seats.map((seat) => parseSeat(seat).rig).find((rig) => rigs.includes(rig));
  if (given !== self && !(own && layouts.get(own))) return { rig: named ?? "", host: given };
  let near: string[] = [];
  if (own === undefined && rigs.length > 1 && directory) {
    const folders = [directory, ...rigs.map((rig) => merges.planOf(rig)?.folder ?? "")];
    const [here, ...theirs] = await Promise.all(folders.map((folder) => Repository.find(folder)));
    near = rigs.filter((_, index) => here && theirs[index]?.path === here.path);
  }
  const rig = own ?? onlyQueue(merges, near.length > 0 ? near : rigs);
  if (!layouts.get(rig)) merges.parts.seats.registry.requireRig(rig);
  return { rig, host: layouts.homeOf(rig) };
}

async function changeOfItem({ commits, parts }: Merges, id: string): Promise<Submitted> {
  const item = await findItem(parts.store.db, checkId(id));
  if (!item) throw itemNotFound(id);
  const change = changeOf(item);
  if (!change) {
    const hint = "Send one with --branch as the item is made, handed off or done; or name the seat that has the work.";
    throw new RigError("invalid_argument", `${id} has no change to merge.`, hint);
  }
  await commits.checkTaken(change.commit);
  return { commit: change.commit, branch: change.branch, author: change.author ?? triple(sourceOf(item)), item: id };
}

/** The item that a seat works on. None if it holds several, since nothing tells which of them a commit is for. */
async function onlyItemOf({ entries, parts }: Merges, seat: string): Promise<string | undefined> {
  const { db } = parts.store;
  const entry = parts.seats.registry.find(seat);
  const claims = entry ? (await claimsOn(db, queuesOf(entry))).filter(({ claimedBy }) => claimedBy === seat) : [];
  const held = await Promise.all(claims.map(({ id }) => findItem(db, id)));
  const work = held.flatMap((item) => (item && !isApproval(item) ? item : []));
  const hasReturned = work.some(({ tags }) => tags.includes(RETURNED_TAG));
  const ended = hasReturned ? await entries.latestEnded(undefined, HISTORY_READ) : [];
  // A change that has come back is still for the item that it was made for.
  const ids = work.map(({ id }) => ended.find((row) => row.entry.nextItem === id)?.entry.item ?? id);
  return new Set(ids).size === 1 ? ids[0] : undefined;
}

/** The HEAD of `folder`, or else of the seat's own. */
async function headOf(merges: Merges, seat: string, folder: string | undefined): Promise<Submitted> {
  const [{ commit, branch }, item] = await Promise.all([
    merges.commits.take(folder ?? merges.parts.seats.registry.requireSeat(seat).plan.cwd),
    onlyItemOf(merges, seat),
  ]);
  return { commit, branch, author: triple({ seat, host: merges.self }), item };
}

/** Takes a change that this host has, and resolves to its entry's id: an earlier one's, if that commit is in the queue. */
export async function submit(merges: Merges, request: SubmitMergeRequest, caller: Caller): Promise<string> {
  const { self, mesh, entries, parts } = merges;
  const { id, what, item, directory, unattended } = request;
  if (item !== undefined && !(await findItem(parts.store.db, checkId(item)))) throw itemNotFound(item);
  const seat = what?.includes("@") ? splitTriple(what).seat : undefined;
  const ofItem = what !== undefined && !seat ? await changeOfItem(merges, what) : undefined;
  const concerned = [caller.seat, seat ?? splitTriple(ofItem?.author ?? "").seat];
  const { rig, host } = await findQueue(merges, request, concerned);
  if (host === self) merges.requireQueue(rig);
  const folder = seat || (unattended && caller.inSeat) ? undefined : directory;
  const [change, into] = await Promise.all([
    ofItem ?? headOf(merges, seat ?? caller.seat, folder),
    // A seat can do nothing about a missing branch, so its change waits in the queue, with an alert.
    host === self && caller.operator ? merges.tipOf(rig).then((tip) => tip.into) : (merges.planOf(rig)?.into ?? ""),
  ]);
  if (merges.queueOf(rig)?.approve === OPERATOR && change.author === triple({ seat: OPERATOR, host: self })) {
    const message = "You are this change's author, and its only approver too.";
    throw new RigError("merge_declined", message, "Merge it by hand, or name the seat that made it: `rig merge SEAT`.");
  }
  return parts.engine.write(async (tx) => {
    if (await loadMerge(tx.db, id)) return id;
    const earlier = (await entries.readOpen(tx.db)).find(
      (row) => row.entry.commit === change.commit && row.rig === rig,
    );
    if (earlier) return earlier.id;
    const entry = Merge.fromPartial({
      id,
      rig,
      host,
      into,
      ...change,
      item: item ?? change.item,
      submitter: triple(caller),
      createdAt: isoTime(tx.now),
    });
    if (host === self) await startMerge(tx, merges, entry, self);
    else {
      mesh.checkReady(host);
      await sendSubmission(tx, merges, entry);
    }
    return id;
  });
}
