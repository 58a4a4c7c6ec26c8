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
import type { SeatDirectory } from "../seats/directory.js";
import { messageKey, partId, reportOf, senderOf, watchKey } from "./message.js";
import { MESSAGE, MESSAGE_REPORT, MESSAGE_WITH_FILES } from "./records.js";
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
    if (message.host !== this.self) this.mesh.checkReady(message.host);
    else if (message.kind === "broadcast") this.#audience(message);
    else if (!isForOperator(message)) {
      const { refusal } = this.seats.require(message.seat);
      if (refusal && message.kind !== "raw") throw refusal;
      for (const check of this.onCheck) check(message);
    }
  }

  /** Stores a new message and sets it on its way. It throws before staging anything, or not at all. */
  place(tx: Transaction, message: Message): Placed {
    this.check(message);
    if (message.host !== this.self) {
      const { id, seat, scope, body, chain, sentAt: sentAtMs } = message;
      const record = { id, sender: senderOf(message), seat, scope: scope ?? undefined, body, chain, sentAtMs };
      const recordSeq = this.mesh.outbox.add(
        tx,
        message.host,
        message.files ? MESSAGE_WITH_FILES : MESSAGE,
        message.key,
        {
          ...record,
          raw: message.kind === "raw",
          files: message.files ?? [],
        },
      );
      return {
        message: this.insert(tx, { ...message, status: "queued", stage: "away", reason: null, recordSeq }),
        parts: [],
      };
    }
    if (message.kind !== "broadcast") return { message: this.#accept(tx, message), parts: [] };
    const seats = this.#audience(message);
    const spread = { ...message, parts: seats.length };
    const parts = seats.map((seat, index) => this.#accept(tx, partOf(spread, index, seat)));
    return { message: this.insert(tx, { ...spread, status: "delivered", stage: "closed", reason: null }), parts };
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
    const changed = { ...message, ...changes };
    tx.update(messages, message.key, changes);
    if (status === message.status && reason === message.reason) return changed;
    // A notice may name a sender on another host, but that host has no row for it.
    if (message.senderHost !== this.self && message.kind !== "notice")
      this.mesh.report(tx, message.senderHost, MESSAGE_REPORT, message.key, reportOf(changed));
    return this.#announce(tx, changed);
  }

  /** How a message goes on that has all it needs on this host. */
  arrive(tx: Transaction, message: Message): Pick<Message, "status" | "stage" | "reason"> {
    if (isForOperator(message)) return { status: "delivered", stage: "unread", reason: null };
    tx.afterCommit(() => this.emit("arrive", message.seat));
    return { status: "held", stage: "due", reason: this.seats.blocker(message.seat) ?? null };
  }

  #accept(tx: Transaction, message: Message): Message {
    if (!message.files || message.kind === "notice" || message.senderHost === this.self)
      return this.insert(tx, { ...message, ...this.arrive(tx, message) });
    this.attachments.fetch(tx, parcelOf(message, message.files), message.seq);
    return this.insert(tx, { ...message, status: "held", stage: "fetching", reason: FETCHING });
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
