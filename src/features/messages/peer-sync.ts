import { and, eq } from "drizzle-orm";
import { attempt, oneOf, RigError } from "../../api/errors.js";
import { type MessageCancel, type MessageRecord, MessageReport } from "../../api/gen/rigmesh/v1/messages.js";
import { checkSeatName } from "../../api/names.js";
import { needsManage } from "../../api/remote.js";
import { decode, encode } from "../../api/rpc.js";
import { checkSender } from "../../api/sender.js";
import { checkBareSeat } from "../../api/targets.js";
import { MESSAGE_STATUSES } from "../../api/vocabulary.js";
import { findArchived, loadArchived } from "../../platform/store/archive.js";
import { splitIfRowsLarge } from "../../platform/store/batch-size.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { checkFiles } from "../attachments/files.js";
import type { Arrival, Settlement } from "../hosts/records.js";
import type { Peer } from "../hosts/registry.js";
import { followMove, followMoves, receiveForwards } from "./forward.js";
import { IS_OPEN, oldestPage } from "./mailbox.js";
import {
  type Draft,
  loadMessages,
  loadParts,
  messageKey,
  newMessage,
  reportOf,
  sameContent,
  sentTime,
} from "./message.js";
import { isFinal, type MessageStore, type Progress, partOf } from "./message-store.js";
import { bounce } from "./notices.js";
import { reconcileMessages } from "./reconcile.js";
import { MESSAGE, MESSAGE_CANCEL, MESSAGE_FORWARD, MESSAGE_REPORT, MESSAGE_WITH_FILES } from "./records.js";
import { checkDraft, idReuse } from "./send.js";
import { type Message, messages } from "./tables.js";

/** Handles a peer's messages, and its answers and reports about ours. */
export function registerMessageRecords(messageStore: MessageStore): void {
  const { handlers, membership } = messageStore.mesh;
  const settle = (tx: Transaction, peerId: string, settlements: Settlement[]): Promise<void> =>
    settleSent(tx, messageStore, peerId, settlements);
  for (const kind of [MESSAGE_WITH_FILES, MESSAGE])
    handlers.register(kind, {
      receive: (tx, peer, arrivals) => receiveMessages(tx, messageStore, peer, arrivals),
      settle,
    });
  handlers.register(MESSAGE_FORWARD, {
    receive: (tx, peer, arrivals) => receiveForwards(tx, messageStore, peer, arrivals),
    settle,
  });
  messageStore.seats.layouts.onChange.push((tx, before, after) => followMoves(tx, messageStore, before, after));
  messageStore.seats.layouts.movedSeats.onMove.push((tx, move, hosts) => followMove(tx, messageStore, move, hosts));
  messageStore.attachments.onEnded.set("message", async (tx, { owner }, failure) => {
    const message = (await loadMessages(tx.db, [owner])).get(owner);
    if (message?.stage !== "fetching") return;
    const reason = `Its attachments did not arrive. ${failure?.message} ${failure?.hint}`;
    messageStore.advance(tx, message, failure ? { status: "failed", reason } : messageStore.arrive(tx, message));
  });
  handlers.register(MESSAGE_CANCEL, {
    receive: (tx, peer, arrivals) => receiveCancels(tx, messageStore, peer, arrivals),
    settle,
  });
  handlers.register(MESSAGE_REPORT, {
    receive: (tx, peer, arrivals) => applyReports(tx, messageStore, peer, arrivals),
  });
  membership.beforeRemove.push(async (tx, peerId, afterSeq) => {
    const away = and(IS_OPEN, eq(messages.stage, "away"), eq(messages.host, peerId));
    const { rows, next } = await oldestPage(tx.db, away, afterSeq);
    await bounce(
      tx,
      messageStore,
      rows.map((message) => messageStore.advance(tx, message, removed(peerId, true))),
    );
    return next;
  });
  reconcileMessages(messageStore);
}

function draftFrom(record: MessageRecord, peer: Peer, self: string): Draft {
  const { id, scope, raw, body, chain } = record;
  const sender = checkSender(record.sender, peer.id);
  if (raw && !peer.manage) throw needsManage(self, peer.id);
  const to = { seat: scope ? "" : checkBareSeat(record.seat, self), host: self };
  const draft: Draft = {
    id,
    kind: scope ? "broadcast" : raw ? "raw" : "message",
    sender,
    to,
    scope,
    body,
    files: checkFiles(record.files),
    chain: Math.min(chain, 1e9),
  };
  checkDraft(draft);
  return draft;
}

/** Each is answered with its status, also when it is a repeat: the report of a change may have overtaken a lost ack. */
async function receiveMessages(
  tx: Transaction,
  messageStore: MessageStore,
  peer: Peer,
  arrivals: Arrival<MessageRecord>[],
): Promise<Array<Buffer | RigError>> {
  const drafts = arrivals.map(({ record, seq }) =>
    attempt(() => ({
      ...newMessage(draftFrom(record, peer, messageStore.self), seq, tx.now),
      sentAt: sentTime(record.sentAtMs, tx.now),
    })),
  );
  const keys = drafts.flatMap((draft) => (draft instanceof RigError ? [] : draft.key));
  // A host that was away for longer than the retention repeats what it never saw acknowledged.
  const [stored, archived] = await Promise.all([loadMessages(tx.db, keys), loadArchived(tx.db, messages, keys)]);
  const answer = async (message: Message): Promise<Buffer | RigError> => {
    const earlier = stored.get(message.key) ?? archived.get(message.key);
    if (earlier && !sameContent(earlier, message)) return idReuse(message.id);
    const placed = earlier
      ? { message: earlier, parts: await loadParts(tx.db, earlier) }
      : attempt(() => messageStore.place(tx, message));
    if (placed instanceof RigError) return placed;
    stored.set(message.key, placed.message);
    return encode(MessageReport, reportOf(placed.message, placed.parts));
  };
  const answers: Array<Buffer | RigError> = [];
  for (const draft of drafts) answers.push(draft instanceof RigError ? draft : await answer(draft));
  return answers;
}

/** The sender took the message's own record out of its outbox first, so one that we lack can no longer arrive. */
async function receiveCancels(
  tx: Transaction,
  messageStore: MessageStore,
  peer: Peer,
  arrivals: Arrival<MessageCancel>[],
): Promise<Buffer[]> {
  const cancel = (message: Message): Message =>
    message.stage === "due" || message.stage === "fetching" || message.stage === "parked"
      ? messageStore.advance(tx, message, { status: "canceled" })
      : message;
  const answers: Buffer[] = [];
  for (const { record } of arrivals) {
    const { id, origin = peer.id } = record;
    const key = messageKey(id, origin);
    const found = (await loadMessages(tx.db, [key])).get(key) ?? (await findArchived(tx.db, messages, key));
    const message = origin === peer.id || found?.forwarded?.via.includes(peer.id) ? found : undefined;
    if (message?.stage === "away") messageStore.mesh.report(tx, message.host, MESSAGE_CANCEL, key, { id, origin });
    const report = message
      ? reportOf(cancel(message), (await loadParts(tx.db, message)).map(cancel))
      : MessageReport.fromPartial({ id: record.id, status: "canceled" });
    answers.push(encode(MessageReport, report));
  }
  return answers;
}

function progressIn({ status, reason }: MessageReport): Progress {
  return { status: oneOf("message status", status, MESSAGE_STATUSES), reason };
}

/** The host that a message went to may report on it. One that had its seat before a move may still say how it ended. */
function mayReport({ seats, self }: MessageStore, peer: Peer, message: Message, { status }: MessageReport): boolean {
  if (message.host === peer.id) return true;
  const hadSeat = message.forwarded !== null && seats.layouts.of(message.seat)?.hosts.includes(peer.id) === true;
  return hadSeat && message.host !== self && status !== "held" && status !== "queued";
}

async function applyReports(
  tx: Transaction,
  messageStore: MessageStore,
  peer: Peer,
  arrivals: Arrival<MessageReport>[],
): Promise<undefined[]> {
  const keyOf = (report: MessageReport): string => messageKey(report.id, report.origin ?? messageStore.self);
  const keys = arrivals.map(({ record }) => keyOf(record));
  await splitIfRowsLarge(tx.db, messages, keys);
  const stored = await loadMessages(tx.db, keys);
  const changed: Message[] = [];
  for (const { record } of arrivals) {
    const message = stored.get(keyOf(record));
    // A final status stands, unless it was only `unconfirmed`.
    const confirms = message?.status === "unconfirmed" && record.status === "delivered";
    if (!message || !mayReport(messageStore, peer, message, record) || (isFinal(message.status) && !confirms)) continue;
    const advanced = messageStore.advance(tx, message, progressIn(record));
    stored.set(message.key, advanced);
    changed.push(advanced);
  }
  await bounce(tx, messageStore, changed);
  return [];
}

function removed(peerId: string, written: boolean): Progress {
  return written
    ? { status: "unconfirmed", reason: `${peerId} was removed before it confirmed the delivery.` }
    : { status: "failed", reason: `${peerId} was removed before the message could be sent.` };
}

async function settleSent(
  tx: Transaction,
  messageStore: MessageStore,
  peerId: string,
  settlements: Settlement[],
): Promise<void> {
  const stored = await loadMessages(
    tx.db,
    settlements.map(({ subject }) => subject),
  );
  const changed: Message[] = [];
  for (const { subject, outcome } of settlements) {
    const message = stored.get(subject);
    if (message?.host !== peerId || isFinal(message.status)) continue;
    let progress: Progress;
    let spread = message;
    if (outcome.kind === "abandoned") {
      progress = removed(message.host, outcome.written);
    } else if (outcome.kind === "refused") {
      progress = {
        status: "failed",
        reason: `${outcome.error.message} ${outcome.error.hint}`,
        failure: JSON.stringify(outcome.error),
      };
    } else {
      const report = decode(MessageReport, outcome.reply);
      progress = progressIn(report);
      // Reports keep it current from here on.
      if (message.status === "held" && progress.status === "held") continue;
      if (message.kind === "broadcast" && progress.status === "delivered")
        spread = copyParts(tx, messageStore, message, report);
    }
    const advanced = messageStore.advance(tx, spread, progress);
    stored.set(subject, advanced);
    changed.push(advanced);
  }
  await bounce(tx, messageStore, changed);
}

/** Gives the sender's host a row for each seat that its broadcast reached. */
function copyParts(tx: Transaction, messageStore: MessageStore, broadcast: Message, report: MessageReport): Message {
  const spread = { ...broadcast, parts: report.parts.length };
  tx.update(messages, broadcast.key, { parts: spread.parts });
  for (const [index, part] of report.parts.entries()) {
    const { status, reason = null } = progressIn(part);
    const stage = isFinal(status) ? "closed" : "away";
    messageStore.insert(tx, {
      ...partOf(spread, index, checkSeatName(part.seat)),
      status,
      reason,
      stage,
      updatedAt: tx.now,
    });
  }
  return spread;
}
