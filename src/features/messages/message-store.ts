import { EventEmitter } from "node:events";
import { RigError } from "../../api/errors.js";
import { LIMITS, tooLarge } from "../../api/limits.js";
import { NODE_SENDER, OPERATOR, triple, WEBHOOK_SENDER } from "../../api/names.js";
import type { MessageStatus } from "../../api/vocabulary.js";
import { Waiters } from "../../base/waiters.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Attachments, Parcel } from "../attachments/attachments.js";
import type { StoredFile } from "../attachments/files.js";
import type { Mesh } from "../hosts/mesh.js";
import type { Move } from "../layouts/layout.js";
import { AT_PASSWORD_PROMPT, type SeatDirectory } from "../seats/directory.js";
import { messageKey, NOT_STORED, partId, recordOf, reportOf, senderOf, watchKey } from "./message.js";
import { UNPAUSE_TOPIC } from "./notices.js";
import { MESSAGE, MESSAGE_FORWARD, MESSAGE_REPORT, MESSAGE_WITH_FILES } from "./records.js";
import { type Message, messages, type Stage } from "./tables.js";

export interface Progress {
  status: MessageStatus;
  reason?: string | null | undefined;
  failure?: string;
  /** Where it is not the one that the status implies. */
  stage?: Stage;
}

export const FETCHING = "its attachments are on their way";

/** What `place` stored: one message, or a broadcast and the parts made of it. */
export interface Placed {
  message: Message;
  parts: Message[];
}

export function isFinal(status: MessageStatus): boolean {
  return status !== "queued" && status !== "held";
}

/** Every write to a message goes through here, so its row, its event and the report to its sender commit together. */
export class MessageStore extends EventEmitter<{ status: [message: Message]; arrive: [seat: string] }> {
  /** Senders wait here, by `watchKey`. */
  readonly watchers = new Waiters<Message>();
  /** By seat: its delivery loop has stored how a handover ended. */
  readonly settled = new Waiters();
  /** Called inside the transaction, for a message that is new, reworded, or has a new status or reason. */
  readonly onChange: Array<(tx: Transaction, message: Message) => void> = [];
  /** Further reasons to refuse a message for a seat of this host. */
  readonly onCheck: Array<(message: Message) => void> = [];
  readonly self: string;

  constructor(
    readonly mesh: Mesh,
    readonly seats: SeatDirectory,
    readonly attachments: Attachments,
  ) {
    super();
    this.self = mesh.self.id;
    attachments.onCleared.push((seat) => seats.find(seat) && this.emit("arrive", seat));
  }

  /** Throws if the message cannot be taken. A seat on another host is checked there, not here. */
  check(message: Message): void {
    const { host } = this.#moveToFollow(message) ?? message;
    if (host !== this.self) this.mesh.checkReady(host);
    else if (message.kind === "broadcast") this.#audience(message);
    else if (!isForOperator(message) && !this.movedAway(message.seat)) {
      const { refusal } = this.seats.require(message.seat);
      if (refusal && message.kind !== "raw") throw refusal;
      for (const check of this.onCheck) check(message);
    }
  }

  /** Stores a new message and sets it on its way. It throws before staging anything, or not at all. */
  place(tx: Transaction, given: Message): Placed {
    this.check(given);
    const move = this.#moveToFollow(given);
    const message = move ? { ...given, host: move.host, forwarded: { via: [], epoch: move.epoch } } : given;
    if (move && move.host !== this.self)
      return { message: this.insert(tx, { ...message, ...this.#passOn(tx, message, move) }), parts: [] };
    if (message.host !== this.self) {
      const kind = message.files ? MESSAGE_WITH_FILES : MESSAGE;
      const recordSeq = this.mesh.outbox.add(tx, message.host, kind, message.key, recordOf(message));
      return {
        message: this.insert(tx, { ...message, status: "queued", stage: "away", reason: null, recordSeq }),
        parts: [],
      };
    }
    if (message.kind !== "broadcast") return { message: this.accept(tx, message), parts: [] };
    const seats = this.#audience(message);
    const spread = { ...message, parts: seats.length };
    const parts = seats.map((seat, index) => this.accept(tx, partOf(spread, index, seat)));
    return { message: this.insert(tx, { ...spread, status: "delivered", stage: "closed", reason: null }), parts };
  }

  /** The move that has taken a seat to another host, to which this one is linked. */
  movedAway(seat: string): Move | undefined {
    const move = this.seats.layouts.of(seat)?.moveOf(seat);
    return move && this.mesh.registry.get(move.host) && this.seats.layouts.hostOf(seat) ? move : undefined;
  }

  /** Sends a stored message after its seat. */
  forward(tx: Transaction, message: Message, move: Move): void {
    const changes = this.#passOn(tx, message, move);
    tx.update(messages, message.key, changes);
    this.#announce(tx, { ...message, ...changes });
  }

  /** Gives the `seq` of the record. */
  sendForward(tx: Transaction, message: Message, { host, epoch }: Move): number {
    const { kind, status, reason, parts, topic } = message;
    const ended = isFinal(status) ? { ended: status, reason: reason ?? undefined } : {};
    const record = { message: recordOf(message), epoch, notice: kind === "notice", unpauses: topic === UNPAUSE_TOPIC };
    return this.mesh.outbox.add(tx, host, MESSAGE_FORWARD, message.key, {
      ...record,
      ...ended,
      parts: parts ?? undefined,
    });
  }

  /** Stores a new message that waits for `rig outbox release`. */
  park(tx: Transaction, message: Message, reason: string): Placed {
    this.check(message);
    return { message: this.insert(tx, { ...message, status: "held", stage: "parked", reason }), parts: [] };
  }

  insert(tx: Transaction, message: Message): Message {
    tx.insert(messages, message);
    if (message.files && message.kind !== "notice" && message.senderHost === this.self)
      this.attachments.keep(tx, parcelOf(message, message.files));
    return this.#announce(tx, message);
  }

  /** Changes the text of a notice that is still waiting. */
  reword(tx: Transaction, notice: Message, changes: Partial<Message>): void {
    tx.update(messages, notice.key, changes);
    for (const hook of this.onChange) hook(tx, { ...notice, ...changes });
  }

  /** Records what has become of a message. If it came from another host, that host is told. */
  advance(tx: Transaction, message: Message, progress: Progress): Message {
    const { status, reason = null, failure } = progress;
    if (message.stage === "fetching") this.attachments.drop(tx, "message", message.key, message.seat);
    const waiting: Stage = message.host === this.self ? "due" : "away";
    const stage = progress.stage ?? (status === "unconfirmed" ? "unsure" : isFinal(status) ? "closed" : waiting);
    const changes = { status, stage, reason, failure: failure ?? null, updatedAt: tx.now };
    if (message.kind === "raw" && isFinal(status) && reason?.includes(AT_PASSWORD_PROMPT))
      Object.assign(changes, { body: NOT_STORED, size: NOT_STORED.length });
    const changed = { ...message, ...changes };
    tx.update(messages, message.key, changes);
    if (status === message.status && reason === message.reason) return changed;
    // A notice may name a sender on another host, but that host has no row for it.
    if (message.kind !== "notice") this.#report(tx, changed);
    return this.#announce(tx, changed);
  }

  /** How a message goes on that has all it needs on this host. */
  arrive(tx: Transaction, message: Message): Pick<Message, "status" | "stage" | "reason"> {
    if (isForOperator(message)) return { status: "delivered", stage: "unread", reason: null };
    tx.afterCommit(() => this.emit("arrive", message.seat));
    return { status: "held", stage: "due", reason: this.seats.blocker(message.seat) ?? null };
  }

  /** Stores a message for a seat of this host. `host` has its files. */
  accept(
    tx: Transaction,
    message: Message,
    host = message.kind === "notice" ? this.self : message.senderHost,
  ): Message {
    if (!message.files || host === this.self) return this.insert(tx, { ...message, ...this.arrive(tx, message) });
    const from = { seat: message.senderSeat, host };
    this.attachments.fetch(tx, { ...parcelOf(message, message.files), from }, message.seq);
    return this.insert(tx, { ...message, status: "held", stage: "fetching", reason: FETCHING });
  }

  /** This host's own messages go straight to where a seat has moved, also from an old address. */
  #moveToFollow({ seat, host, senderHost, kind }: Message): Move | undefined {
    if (senderHost !== this.self && kind !== "notice") return undefined;
    // It was addressed before its commit, and news of the move may have come in between.
    const outside = kind !== "notice" && this.seats.layouts.moveOutside(seat, host);
    if (outside) return outside.host === host ? undefined : outside;
    const layout = this.seats.layouts.of(seat);
    const move = layout?.moveOf(seat);
    if (!move || !layout?.hosts.includes(host)) return undefined;
    return move.host === this.self ? move : this.movedAway(seat);
  }

  /** Nobody waits for news of a notice, so its row is closed at once. */
  #passOn(tx: Transaction, message: Message, move: Move): Partial<Message> {
    const { host, epoch } = move;
    if (message.files) this.attachments.keep(tx, parcelOf({ ...message, host }, message.files));
    const recordSeq = this.sendForward(tx, message, move);
    const changes = { host, recordSeq, forwarded: { via: message.forwarded?.via ?? [], epoch }, updatedAt: tx.now };
    return message.kind === "notice"
      ? { ...changes, status: "delivered", stage: "closed", reason: `it was passed on to ${host}` }
      : { ...changes, status: "queued", stage: "away", reason: null };
  }

  #report(tx: Transaction, message: Message): void {
    const { senderHost: origin, key, forwarded } = message;
    if (origin !== this.self) this.mesh.report(tx, origin, MESSAGE_REPORT, key, reportOf(message));
    for (const host of forwarded?.via ?? [])
      if (host !== origin) this.mesh.report(tx, host, MESSAGE_REPORT, key, { ...reportOf(message), origin });
  }

  #announce(tx: Transaction, message: Message): Message {
    const { id, status, seat, host, reason } = message;
    const to = seat === "" ? undefined : triple({ seat, host });
    tx.emit(`message.${status}`, id, { from: triple(senderOf(message)), to, reason: reason ?? undefined });
    for (const hook of this.onChange) hook(tx, message);
    tx.afterCommit(() => {
      this.watchers.notify(watchKey(message), message);
      this.emit("status", message);
    });
    return message;
  }

  /** Every agent seat in a broadcast's scope, but its sender. */
  #audience(broadcast: Message): string[] {
    const { rig, pod } = broadcast.scope ?? {};
    const all = this.seats.all();
    const inRig = all.filter((seat) => rig === undefined || seat.rig === rig);
    if (rig !== undefined && inRig.length === 0)
      throw noSuch(
        "rig",
        rig,
        this.self,
        all.map((seat) => seat.rig),
      );
    const inPod = inRig.filter((seat) => pod === undefined || seat.pod === pod);
    if (pod !== undefined && inPod.length === 0)
      throw noSuch(
        "pod",
        pod,
        this.self,
        inRig.map((seat) => seat.pod),
      );
    const sender = broadcast.senderHost === this.self ? broadcast.senderSeat : undefined;
    const seats = inPod.filter((seat) => !seat.refusal && seat.name !== sender).map((seat) => seat.name);
    // Each seat gets a copy of its own.
    if (seats.length * broadcast.size > LIMITS.broadcastBytes)
      throw tooLarge(`broadcast, times its ${seats.length} seats,`, LIMITS.broadcastBytes);
    return seats;
  }
}

function parcelOf(message: Message, files: StoredFile[]): Parcel {
  const { key, seat, host } = message;
  return { kind: "message", owner: key, files, from: senderOf(message), to: { seat, host } };
}

function isForOperator({ seat }: Message): boolean {
  return seat === OPERATOR || seat === NODE_SENDER || seat === WEBHOOK_SENDER;
}

export function partOf(broadcast: Message, index: number, seat: string): Message {
  const id = partId(broadcast, index);
  return { ...broadcast, id, key: messageKey(id, broadcast.senderHost), kind: "message", seat, recordSeq: null };
}

function noSuch(what: "rig" | "pod", name: string, host: string, known: string[]): RigError {
  const choices = [...new Set(known)];
  return new RigError(
    what === "rig" ? "unknown_destination_rig" : "unknown_destination_seat",
    `There is no ${what} "${name}" on ${host}.`,
    choices.length > 0
      ? `Use one of: ${choices.slice(0, 20).join(", ")}.`
      : "Start a rig with `rig up`, or add --host.",
  );
}
