import { type Caller, nodeCaller } from "../../api/caller.js";
import type { RigError } from "../../api/errors.js";
import type { Item } from "../../api/gen/rigmesh/v1/queue.js";
import { type Address, OPERATOR, triple } from "../../api/names.js";
import { PRIORITIES } from "../../api/vocabulary.js";
import { parseJson } from "../../base/json.js";
import { Waiters } from "../../base/waiters.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Attachments } from "../attachments/attachments.js";
import type { Commits } from "../commits/commits.js";
import type { Mesh } from "../hosts/mesh.js";
import type { Messages } from "../messages/messages.js";
import type { SeatDirectory, SeatEntry } from "../seats/directory.js";
import { carriesAny, trackFiles } from "./attached.js";
import {
  awaitsSuccessor,
  filesOf,
  isUnsettled,
  isWaiting,
  LOOP_GUARD,
  lastTransition,
  priorityOf,
  reportsTo,
  sourceOf,
  toItem,
} from "./item.js";
import { ItemCounts } from "./item-counts.js";
import { noticesFor, nudgeFor } from "./notices.js";
import { ITEM, ITEM_SNAPSHOT, ITEM_THAT_WAITS, ITEM_UPDATE, ITEM_WITH_FILES } from "./records.js";
import { RemoteReplicas } from "./remote-replicas.js";
import { checkInput } from "./schemas.js";
import { COPY_URGENCY, type ItemRow, items } from "./tables.js";
import { type Actor, type Change, transition } from "./transitions.js";
import { toSnapshot, toUpdate } from "./updates.js";

/** The database writes each part of a large batch while the next is staged. */
const CHANGES_A_STATEMENT = 200;

/** `before` is undefined for a new item. */
export interface ItemChange {
  before: ItemRow | undefined;
  after: ItemRow;
  /** The sender of its notices, if that is not whoever made the change. */
  noticeSender?: Address;
  /** The host that the item has just come from, if it lived there. */
  sender?: string;
  /** It leaves for its claimant's host in this commit. */
  lent?: boolean;
}

/** Every write to an item goes through here, so its row, history, event, nudge and outbox record commit together. */
export class ItemStore {
  readonly self: string;
  readonly attachments: Attachments;
  readonly counts: ItemCounts;
  readonly remoteReplicas: RemoteReplicas;
  /** By destination: an item has become pending. */
  readonly pending = new Waiters();
  /** By id: another host has accepted the item, or refused it. */
  readonly answers = new Waiters();
  /** By id: a copy has changed. */
  readonly progress = new Waiters();
  /** Called inside the transaction, for items that live here and for copies alike. */
  readonly onChange: Array<(tx: Transaction, changes: ItemChange[]) => void | Promise<void>> = [];
  /** The same for those that make further changes, which every hook must see after these. */
  readonly followUps: ItemStore["onChange"] = [];
  /** By id, while a result is being stored with its secrets sealed or masked: that result with them. */
  readonly wholeResults = new Map<string, () => unknown>();
  /** Calls `check` with the item as its taker gets it, with no secret sealed. It may throw `NotReady`. */
  checkWhole: (item: ItemRow, check: (whole: ItemRow) => void) => void = (item, check) => check(item);
  /** Called as another host's refusal of a new item is stored. One that has told of it resolves to true, and no mail is sent. */
  readonly onRefuse: Array<(tx: Transaction, item: ItemRow, error: RigError) => boolean | Promise<boolean>> = [];
  /** Whether a seat is to be given no next item for now. Notify `pending` when that ends. */
  takesNoWork: (seat: string) => boolean = () => false;

  constructor(
    readonly mesh: Mesh,
    readonly seats: SeatDirectory,
    readonly messages: Messages,
    readonly commits: Commits,
  ) {
    this.self = mesh.self.id;
    this.attachments = messages.messageStore.attachments;
    this.counts = new ItemCounts(this.self);
    this.remoteReplicas = new RemoteReplicas(this);
  }

  /** The item as callers see it. */
  readonly present = (row: ItemRow): Item => {
    const files = filesOf(row);
    return toItem(row, files ? this.attachments.describe(files) : []);
  };

  /** The result that is being stored, as its sender gave it. */
  wholeResult({ id, result }: ItemRow): unknown {
    return this.wholeResults.get(id)?.() ?? parseJson(result ?? "null");
  }

  actor(caller: Caller): Actor {
    return { pool: caller.host === this.self ? this.seats.find(caller.seat)?.pool : undefined, ...caller };
  }

  /** Whether the loop guard counts the caller's items. A worker is a program, which may well feed itself. */
  isAgent({ inSeat, seat }: Caller): boolean {
    return inSeat && !this.seats.find(seat)?.refusal;
  }

  /** Whether this host decides about the item. It does for a copy, too, once that copy's host has been removed. */
  decides(item: ItemRow): boolean {
    return item.host === this.self || this.mesh.registry.get(item.host) === undefined;
  }

  /** Throws if a new item cannot be taken. A seat on another host is checked there, not here. */
  checkDestination(item: ItemRow): void {
    if (item.host !== this.self) this.mesh.checkReady(item.host);
    else if (item.destination !== OPERATOR && !this.#hasLeft(item.destination))
      this.checkBody(item, this.requireMember(item.destination));
  }

  /** Throws if the member cannot take the item's body. */
  checkBody(item: ItemRow, member: SeatEntry): void {
    if (member.inputSchema) this.checkWhole(item, (whole) => checkInput(whole, member));
    else checkInput(item, member);
  }

  /** The seat of this name, or a replica of the pool of this name. */
  member(name: string): SeatEntry | undefined {
    return this.seats.find(name) ?? this.seats.replicas(name)[0] ?? this.remoteReplicas.entry(name);
  }

  requireMember(name: string): SeatEntry {
    return this.member(name) ?? this.seats.require(name);
  }

  /** The pending items that a seat could take, its pool's included. */
  pendingFor(seat: string): number {
    const pool = this.seats.find(seat)?.pool;
    return this.counts.count("pending", seat) + (pool === undefined ? 0 : this.counts.count("pending", pool));
  }

  /** A change that the node makes on its own. */
  automatic(tx: Transaction, before: ItemRow, change: Change): ItemChange {
    return { before, after: transition(before, change, nodeCaller(this.self), tx.now) };
  }

  /** Stores new items and changes, in order, with all that follows from them. */
  async record(tx: Transaction, given: ItemChange[]): Promise<void> {
    if (given.length === 0) return;
    const looping = given.filter((change) => this.#loops(change));
    const holds = looping.map(({ after }) => this.automatic(tx, after, { verb: "block", blockedOn: LOOP_GUARD }));
    const changes = holds.length === 0 ? given : [...given, ...holds];
    for (const change of changes) if (carriesAny(change.after)) trackFiles(tx, this, change);
    // First, because it reads: a read after the rows are staged would cost the commit another round trip.
    await this.messages.notify(
      tx,
      changes.flatMap(({ before, after, noticeSender, sender }) => {
        if (sender) return [];
        if (before) return noticesFor(before, after, this.seats.layouts, noticeSender);
        return after.host === this.self && !isWaiting(after) && !this.#loops({ before, after }) ? nudgeFor(after) : [];
      }),
    );
    for (const [index, { before, after }] of changes.entries()) {
      if (index > 0 && index % CHANGES_A_STATEMENT === 0) await tx.sendStaged();
      if (before) this.#update(tx, before, after);
      else this.#insert(tx, after);
      const { verb, actorSession: actor } = lastTransition(after) ?? {};
      tx.emit(`queue.${verb === "move" ? "moved" : before ? after.state : "created"}`, after.id, {
        verb,
        actor,
        destination: triple({ seat: after.destination, host: after.host }),
      });
    }
    tx.afterCommit(() => {
      for (const { before, after } of changes) {
        if (before) this.counts.add(before, -1);
        this.counts.add(after, 1);
        if (before && after.host !== this.self) this.progress.notify(after.id);
      }
      const filled = changes.filter(({ after }) => after.state === "pending" && after.host === this.self);
      for (const destination of new Set(filled.map(({ after }) => after.destination))) this.pending.notify(destination);
    });
    for (const hook of this.onChange) await hook(tx, changes);
    for (const hook of this.followUps) await hook(tx, changes);
  }

  /** Sends the item's state and whole history to its source's copy. */
  sendSnapshot(tx: Transaction, item: ItemRow, options?: { rewind: boolean; whole?: boolean }): void {
    const follower = reportsTo(item, this.self);
    if (follower) this.mesh.report(tx, follower, ITEM_SNAPSHOT, item.id, toSnapshot(item, options));
  }

  /** Whether it is a seat that has moved to another host, where its items are then passed on to. */
  #hasLeft(seat: string): boolean {
    const move = this.seats.layouts.of(seat)?.moveOf(seat);
    return move !== undefined && move.host !== this.self;
  }

  /** Whether this is a new item that the loop guard holds. One for a person ends the loop by itself. */
  #loops({ before, sender, after: { hops, host, destination, turn } }: ItemChange): boolean {
    return (
      !before &&
      !sender &&
      !turn &&
      hops !== null &&
      host === this.self &&
      destination !== OPERATOR &&
      this.messages.guard.holdsItem(hops)
    );
  }

  #insert(tx: Transaction, item: ItemRow): void {
    if (item.host !== this.self) {
      item.urgency = COPY_URGENCY + PRIORITIES.indexOf(priorityOf(item));
      const kind = item.turn ? ITEM_THAT_WAITS : item.files || item.change ? ITEM_WITH_FILES : ITEM;
      item.recordSeq = this.mesh.outbox.add(tx, item.host, kind, item.id, {
        source: sourceOf(item),
        item: toItem(item),
        noNudge: item.quiet,
        files: item.files ?? [],
        hops: item.hops ?? 0,
      });
    }
    tx.insert(items, item);
  }

  #update(tx: Transaction, before: ItemRow, item: ItemRow): void {
    const { state, claimedBy, claimedAt, attempt, dueAt, blockedOn, handedOffTo, closureReason, closureTarget } = item;
    const { holder, leaseMs, successor, result, history, size, updatedAt, closedAt, cancelRequestedAt } = item;
    tx.update(items, item.id, {
      state,
      claimedBy,
      claimedAt,
      attempt,
      holder,
      leaseMs,
      dueAt,
      blockedOn,
      handedOffTo,
      successor,
      closureReason,
      closureTarget,
      result,
      history,
      size,
      updatedAt,
      cancelRequestedAt: isUnsettled(item) ? cancelRequestedAt : null,
      // This keeps it out of the archive until the successor's outcome has come back.
      closedAt: awaitsSuccessor(item) ? null : closedAt,
    });
    const { answerFiles, answerChange, change, fetching, wakeAt } = item;
    // The time of one that waits its turn may have been set since `before` was read.
    if (wakeAt !== before.wakeAt || (isWaiting(before) && !isWaiting(item))) tx.update(items, item.id, { wakeAt });
    if (answerFiles !== before.answerFiles || fetching !== before.fetching)
      tx.update(items, item.id, { answerFiles, fetching });
    if (answerChange !== before.answerChange) tx.update(items, item.id, { answerChange });
    if (change !== before.change) tx.update(items, item.id, { change });
    if (item.follower !== null) {
      const { host, urgency, follower, recordSeq } = item;
      tx.update(items, item.id, { host, urgency, follower, recordSeq });
    }
    const follower = reportsTo(item, this.self);
    if (follower) this.mesh.report(tx, follower, ITEM_UPDATE, item.id, toUpdate(item, before.history.length - 1));
  }
}
