// Messages for a seat that has moved. Each host that had one keeps its row, and passes reports back the way it came.
import { and, eq, inArray, ne, sql } from "drizzle-orm";
import { attempt, oneOf, RigError } from "../../api/errors.js";
import { type MessageForward, MessageRecord, MessageReport } from "../../api/gen/rigmesh/v1/messages.js";
import { checkHostId, checkSeatName } from "../../api/names.js";
import { needsManage } from "../../api/remote.js";
import { encode } from "../../api/rpc.js";
import { MESSAGE_STATUSES } from "../../api/vocabulary.js";
import { findArchived } from "../../platform/store/archive.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { checkFiles } from "../attachments/files.js";
import type { Arrival } from "../hosts/records.js";
import type { Peer } from "../hosts/registry.js";
import { outbox } from "../hosts/tables.js";
import type { Layout, Move } from "../layouts/layout.js";
import { IS_OPEN, oldestPage } from "./mailbox.js";
import { loadMessages, newMessage, reportOf, sentTime } from "./message.js";
import { isFinal, type MessageStore } from "./message-store.js";
import { UNPAUSE_TOPIC } from "./notices.js";
import { MESSAGE_REPORT } from "./records.js";
import { checkDraft } from "./send.js";
import { type Message, messages } from "./tables.js";

function messageFrom(tx: Transaction, self: string, { record, seq }: Arrival<MessageForward>): Message {
  const { id, sender, seat, scope, body, raw, chain, files, sentAtMs } = record.message ?? MessageRecord.create();
  const draft = {
    ...{ id, scope, body, files: checkFiles(files), chain: Math.min(chain, 1e9) },
    kind: record.notice ? ("notice" as const) : raw ? ("raw" as const) : ("message" as const),
    sender: { seat: checkSeatName(sender?.seat ?? ""), host: checkHostId(sender?.host ?? "") },
    to: { seat: checkSeatName(seat), host: self },
  };
  checkDraft(draft);
  return { ...newMessage(draft, seq, tx.now), parts: record.parts ?? null, sentAt: sentTime(sentAtMs, tx.now) };
}

/** Only a host of the seat's rig may speak for another sender. */
function checkForwarder(
  { seats, self }: MessageStore,
  peer: Peer,
  message: Message,
  earlier: Message | undefined,
): void {
  const layout = seats.layouts.of(message.seat);
  const controls = peer.manage || layout?.home === peer.id;
  const isOwn = message.senderHost === peer.id && message.kind !== "notice";
  const mayPass = isOwn || (layout?.hosts.includes(peer.id) ?? false);
  const isInvented = !earlier && message.senderHost === self && message.kind !== "notice";
  if (!mayPass || isInvented || (message.kind === "raw" && !earlier && !controls)) throw needsManage(self, peer.id);
  if (!layout?.hostOf(message.seat)) seats.require(message.seat);
}

async function receiveForward(
  tx: Transaction,
  messageStore: MessageStore,
  peer: Peer,
  arrival: Arrival<MessageForward>,
): Promise<Buffer | RigError> {
  const { self, seats } = messageStore;
  const given = attempt(() => messageFrom(tx, self, arrival));
  if (given instanceof RigError) return given;
  const { key, seat } = given;
  const live = (await loadMessages(tx.db, [key])).get(key);
  const earlier = live ?? (await findArchived(tx.db, messages, key));
  const { epoch, ended } = arrival.record;
  const via = [...new Set([...(earlier?.forwarded?.via ?? []), peer.id])];
  const forwarded = { via, epoch: Math.max(epoch, earlier?.forwarded?.epoch ?? 0) };
  const stored = attempt((): Message => {
    checkForwarder(messageStore, peer, given, earlier);
    const status = ended === undefined ? undefined : oneOf("message status", ended, MESSAGE_STATUSES);
    if (earlier && (!live || (isFinal(earlier.status) && (earlier.host === self || earlier.kind !== "notice"))))
      return earlier;
    if (status) {
      const known = live ?? messageStore.insert(tx, { ...given, forwarded });
      return messageStore.advance(tx, known, { status, reason: arrival.record.reason, stage: "closed" });
    }
    // It is here already, or this host has passed it on by a move that the sender has not heard of.
    if (live && (live.host === self || epoch <= (live.forwarded?.epoch ?? 0))) {
      tx.update(messages, key, { forwarded });
      return live;
    }
    if (seats.find(seat) && !live) messageStore.check(given);
    if (live) tx.delete(messages, key);
    const topic = given.kind === "notice" && arrival.record.unpauses && peer.manage ? UNPAUSE_TOPIC : null;
    const message = { ...(live ?? given), host: self, seq: given.seq, recordSeq: null, topic, forwarded };
    return messageStore.accept(tx, message, peer.id);
  });
  return stored instanceof RigError ? stored : encode(MessageReport, reportOf(stored));
}

export async function receiveForwards(
  tx: Transaction,
  messageStore: MessageStore,
  peer: Peer,
  arrivals: Arrival<MessageForward>[],
): Promise<Array<Buffer | RigError>> {
  const answers: Array<Buffer | RigError> = [];
  for (const arrival of arrivals) answers.push(await receiveForward(tx, messageStore, peer, arrival));
  return answers;
}

/**
 * Sends a seat's waiting messages after it, in order. Those that it has had go too, if their senders' hosts may not know
 * that yet: such a host sends its own again to the new place, which must not deliver them twice.
 */
export async function handOverMessages(
  tx: Transaction,
  messageStore: MessageStore,
  move: { name: string; host: string; epoch: number },
): Promise<void> {
  const here = and(eq(messages.seat, move.name), eq(messages.host, messageStore.self));
  const unreported = tx.db.select({ key: outbox.subject }).from(outbox).where(eq(outbox.kind, MESSAGE_REPORT.name));
  const ended = and(sql`stage in ('closed', 'unsure')`, inArray(messages.key, unreported));
  for await (const message of allMessages(tx, and(here, ended))) messageStore.sendForward(tx, message, move);
  // The seat's delivery loop passes on the rest, as their files arrive.
  const fetching = new Set<string>();
  for await (const message of allMessages(tx, and(here, sql`stage in ('due', 'fetching')`))) {
    const sender = `${message.senderSeat} ${message.senderHost}`;
    if (message.stage === "fetching") fetching.add(sender);
    if (!fetching.has(sender)) messageStore.forward(tx, message, move);
  }
}

async function* allMessages(tx: Transaction, where: Parameters<typeof oldestPage>[1]): AsyncGenerator<Message> {
  for (let after: number | undefined = 0; after !== undefined; ) {
    const page = await oldestPage(tx.db, where, after);
    yield* page.rows;
    after = page.next;
  }
}

export async function followMoves(
  tx: Transaction,
  messageStore: MessageStore,
  before: Layout | undefined,
  after: Layout,
): Promise<void> {
  for (const move of after.stored.moves) {
    if (before?.moveOf(move.name)?.epoch === move.epoch) continue;
    tx.afterCommit(() => messageStore.emit("arrive", move.name));
    await followMove(tx, messageStore, move, after.hosts);
  }
}

/**
 * Sends this host's open messages for a seat on any of `hosts` straight to where it now is, ahead of any later one. So
 * they stay in order, and none waits for a host that has been switched off since.
 */
export async function followMove(
  tx: Transaction,
  messageStore: MessageStore,
  move: Move,
  hosts: string[],
): Promise<void> {
  const { self, mesh } = messageStore;
  if (move.host !== self && !mesh.registry.get(move.host)) return;
  const own = and(IS_OPEN, eq(messages.stage, "away"), eq(messages.senderHost, self), eq(messages.seat, move.name));
  const elsewhere = and(inArray(messages.host, hosts), ne(messages.host, move.host));
  for await (const message of allMessages(tx, and(own, elsewhere))) {
    if (message.recordSeq !== null) await mesh.outbox.remove(tx, message.host, [message.recordSeq]);
    if (move.host !== self) messageStore.forward(tx, message, move);
    else {
      tx.delete(messages, message.key);
      const forwarded = { via: message.forwarded?.via ?? [], epoch: move.epoch };
      messageStore.accept(tx, { ...message, host: self, seq: tx.seq(), recordSeq: null, forwarded }, self);
    }
  }
}
