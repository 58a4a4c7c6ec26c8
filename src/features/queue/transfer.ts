import { and, asc, eq, gt, inArray, isNull, type SQL, sql } from "drizzle-orm";
import { nodeCaller } from "../../api/caller.js";
import { attempt, RigError } from "../../api/errors.js";
import { Item, ItemSnapshot, type ItemTransfer } from "../../api/gen/rigmesh/v1/queue.js";
import { checkHostId, checkId, parseSeat, splitTriple } from "../../api/names.js";
import { needsManage } from "../../api/remote.js";
import { checkSender } from "../../api/sender.js";
import { isOpen, OPEN_STATES } from "../../api/vocabulary.js";
import { firstPage, MOST_ROWS_A_PAGE, pageOf } from "../../platform/store/paging.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { checkFiles } from "../attachments/files.js";
import { checkChange } from "../commits/change.js";
import type { Arrival, Settlement } from "../hosts/records.js";
import type { Peer } from "../hosts/registry.js";
import { follow, hasEnded, isCopyOn } from "./copies.js";
import { rowFromPeer } from "./create.js";
import { FoundItems } from "./find.js";
import { AFTER_RESTORE, continues, followerOf, hasStep, isGone, isWaiting, loadItem, movedAt } from "./item.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import { idReuse } from "./new-item.js";
import { comeBack, leave, placed } from "./places.js";
import { AWAITED_ENDED, ITEM_MOVED, ITEM_TRANSFER } from "./records.js";
import { type ItemRow, items } from "./tables.js";
import { transition } from "./transitions.js";
import { toSnapshot } from "./updates.js";
import { isAwaited, waitsOf } from "./waits.js";

/**
 * Sends open items to another host under their ids. From this commit on they are that host's, so each has one host at
 * every moment. `ticket` lends them: this host then follows them, and gets back what is given up.
 */
export async function transferItems(
  tx: Transaction,
  itemStore: ItemStore,
  rows: ItemRow[],
  host: string,
  ticket?: string,
): Promise<void> {
  const { self, mesh, seats } = itemStore;
  const changes: ItemChange[] = [];
  for (const before of rows) {
    const { id, files, hops, holder, leaseMs, destination } = before;
    // Hosts tell the later of two moves by its time, so that must rise whatever their clocks say.
    const now = Math.max(tx.now, movedAt(before) + 1);
    const moved = transition(before, { verb: "move", note: `It went to ${host}.` }, nodeCaller(self), now);
    const former = followerOf(before);
    const isNeededHere = async (): Promise<boolean> => before.state === "blocked" || isAwaited(tx.db, id);
    const areLinked = seats.layouts.of(destination)?.hosts.includes(former);
    const follower = former === host || (!ticket && areLinked && !(await isNeededHere())) ? former : self;
    const recordSeq = mesh.outbox.add(tx, host, ITEM_TRANSFER, `${id} ${follower}`, {
      snapshot: toSnapshot(moved, { whole: true }),
      files: files ?? [],
      hops: hops ?? 0,
      follower,
      lease: holder && leaseMs ? { holder, ms: leaseMs } : undefined,
      ticket,
    });
    changes.push({ before, after: { ...placed(moved, host, self), recordSeq, holder: null, leaseMs: null } });
    if (!isWaiting(before)) continue;
    const left = (await waitsOf(tx.db, [id])).map(({ awaited }) => awaited);
    for (const awaited of before.turn?.after ?? [])
      if (!left.includes(awaited)) mesh.report(tx, host, AWAITED_ENDED, id, { id, awaited });
  }
  await itemStore.record(tx, changes);
}

/** The same for the open items that match `where`. One whose files have yet to arrive stays until they have. */
export async function transferWhere(tx: Transaction, itemStore: ItemStore, where: SQL | undefined, host: string) {
  const open = and(where, inArray(items.state, OPEN_STATES), eq(items.host, itemStore.self), isNull(items.fetching));
  for (let after: number | undefined = 0; after !== undefined; ) {
    const page = firstPage(items, and(open, gt(items.seq, after)), MOST_ROWS_A_PAGE);
    const rows: ItemRow[] = await tx.db.select().from(items).where(page).orderBy(asc(items.seq));
    await transferItems(tx, itemStore, rows, host);
    after = pageOf(rows, MOST_ROWS_A_PAGE).next;
  }
}

/** Selects what is a seat's or a pool's own: what it has claimed, and what is for it that nobody has. */
export function ownedBy(name: string, pool: string | undefined): SQL | undefined {
  return and(
    inArray(items.destination, pool ? [name, pool] : [name]),
    sql`coalesce(claimed_by, destination) = ${name}`,
  );
}

/** For a seat, or a pool, that this commit gives to `host`. */
export function transferItemsOf(tx: Transaction, itemStore: ItemStore, name: string, host: string): Promise<void> {
  const pool = itemStore.seats.layouts.of(name)?.seats.find((seat) => seat.name === name)?.pool;
  return transferWhere(tx, itemStore, ownedBy(name, pool ?? itemStore.seats.find(name)?.pool), host);
}

/** The row that a record describes, as it is to live here. */
function rowOf(tx: Transaction, self: string, record: ItemTransfer, seq: number, known: ItemRow | undefined): ItemRow {
  const { snapshot = ItemSnapshot.create(), hops, lease } = record;
  const { item = Item.create(), transitions, noNudge: quiet } = snapshot;
  const { seat, host = "" } = splitTriple(item.sourceSession);
  const source = checkSender({ seat, host }, checkHostId(host));
  const fixed = known ?? {
    ...rowFromPeer(tx, item, { source, host: self, quiet, seq, hops }),
    tags: item.tags,
    files: checkFiles(record.files),
    change: checkChange(item.change),
  };
  const { after } = follow(tx, fixed, item, transitions, snapshot);
  if (!isOpen(after.state) || transitions.at(-1)?.verb !== "move" || !(movedAt(after) > 0))
    throw new RigError("invalid_argument", "That is no item on the move.", "Run the same rigmesh on both hosts.");
  return {
    ...placed(after, self, self),
    holder: lease ? checkId(lease.holder) : null,
    leaseMs: lease?.ms ?? null,
    // A change has yet to reach its owner's repository, even if this host has had it.
    fetching:
      (after.change && (!known || after.claimedBy)) || (after.files && (!known || known.fetching)) ? true : null,
    wakeAt: isWaiting(after) ? tx.now : after.wakeAt,
  };
}

/** Whether a row that this host has makes a record out of date. */
function outdates(known: ItemRow, arrived: ItemRow, self: string): boolean {
  // Only a restore, here or there, lets an item be sent to the host that has it.
  if (known.host === self) return known.blockedOn !== AFTER_RESTORE || movedAt(known) >= movedAt(arrived);
  if (!isGone(known) && hasEnded(known) && !continues(arrived.history, known.history)) return true;
  // A copy may have heard of this very move by another way.
  const isThisMove = movedAt(known) === movedAt(arrived) && known.history.length === arrived.history.length;
  return movedAt(known) >= movedAt(arrived) && !isThisMove;
}

export async function receiveTransfers(
  tx: Transaction,
  itemStore: ItemStore,
  peer: Peer,
  arrivals: Arrival<ItemTransfer>[],
  lent: (ticket: string, id: string) => void,
): Promise<Array<RigError | undefined>> {
  const { self, mesh, seats } = itemStore;
  const idOf = ({ snapshot }: ItemTransfer): string => checkId(snapshot?.item?.qitemId ?? "");
  const found = await FoundItems.load(
    tx.db,
    arrivals.map(({ record }) => idOf(record)),
  );
  const rigs = new Map<string, boolean>();
  const changes: ItemChange[] = [];

  const admit = (record: ItemTransfer, seq: number, sharesRig: boolean): undefined => {
    const id = idOf(record);
    const before = found.get(id);
    if (!sharesRig && !peer.manage && !isCopyOn(before, peer.id)) throw needsManage(self, peer.id);
    const arrived = rowOf(tx, self, record, seq, before);
    if (before && !hasStep(before.history, 0, arrived.history[0])) throw idReuse(id);
    if (before && outdates(before, arrived, self)) return void itemStore.sendSnapshot(tx, before);
    // A host that passes an item's steps on to another goes on doing so.
    const relays = before && !isGone(before) && before.sourceHost !== self && before.host !== self;
    const follower = before && (relays || record.follower === self) ? followerOf(before) : checkHostId(record.follower);
    if (record.follower === peer.id && follower !== peer.id)
      mesh.report(tx, peer.id, ITEM_MOVED, id, { id, movedAtMs: movedAt(arrived) });
    const after = { ...arrived, follower: follower === self ? arrived.sourceHost : follower };
    found.willChange(tx, after);
    changes.push({ before, after, sender: peer.id });
    if (record.ticket) lent(record.ticket, id);
    if (after.cancelRequestedAt === null) return;
    const note = "It was canceled while it changed hosts.";
    const canceled = itemStore.automatic(tx, after, { verb: "update", state: "canceled", note });
    found.willChange(tx, canceled.after);
    changes.push(canceled);
  };

  const answers: Array<RigError | undefined> = [];
  for (const { record, seq } of arrivals) {
    const { rig } = parseSeat(record.snapshot?.item?.destinationSession ?? "");
    if (!rigs.has(rig)) rigs.set(rig, (await seats.layouts.read(tx, rig))?.hosts.includes(peer.id) ?? false);
    answers.push(attempt(() => admit(record, seq, rigs.get(rig) ?? false)));
  }
  await itemStore.record(tx, changes);
  return answers;
}

export async function settleTransfers(
  tx: Transaction,
  itemStore: ItemStore,
  peerId: string,
  settlements: Settlement[],
): Promise<void> {
  const { self, mesh } = itemStore;
  for (const { subject, outcome } of settlements) {
    const [id = "", follower = self] = subject.split(" ");
    // One that may have reached a host that was removed is left to the operator, like the others there.
    if (outcome.kind === "abandoned" ? outcome.written : outcome.kind === "accepted" && follower === self) continue;
    const row = await loadItem(tx.db, id);
    // It may have come back since, and even have left again.
    if (!isCopyOn(row, peerId) || (await mesh.outbox.holds(tx.db, row.recordSeq ?? 0))) continue;
    if (outcome.kind !== "accepted") {
      const why = outcome.kind === "refused" ? outcome.error.message : "That host was removed.";
      if (row.history.at(-1)?.verb === "move") await comeBack(tx, itemStore, row, `${peerId} did not take it. ${why}`);
      continue;
    }
    if (follower !== peerId) mesh.report(tx, follower, ITEM_MOVED, id, { id, host: peerId, movedAtMs: movedAt(row) });
    leave(tx, itemStore, row, follower);
  }
}
