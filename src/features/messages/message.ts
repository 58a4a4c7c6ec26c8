import type { MessageRecord, MessageReport, Receipt } from "../../api/gen/rigmesh/v1/messages.js";
import type { Address } from "../../api/names.js";
import { indexBy } from "../../base/collections.js";
import { anyOf, type Database } from "../../platform/store/database.js";
import { preparedRows } from "../../platform/store/whole-rows.js";
import { type StoredFile, sameFiles } from "../attachments/files.js";
import { type BroadcastScope, type Message, messages } from "./tables.js";

export function messageKey(id: string, origin: string): string {
  return `${id}@${origin}`;
}

/** Stands in a seat's history for what was typed at a password prompt. */
export const NOT_STORED = "(a password, which is not stored)";

/** The latest time that an envelope can show. */
const YEAR_10000 = 253_402_300_800_000;

/** For a time that a peer gives. */
export function sentTime(given: number, now: number): number {
  return given < YEAR_10000 ? given : now;
}

export function recordOf(message: Message): MessageRecord {
  const { id, seat, scope, body, chain, sentAt: sentAtMs, kind, files } = message;
  return {
    id,
    sender: senderOf(message),
    seat,
    scope: scope ?? undefined,
    body,
    chain,
    sentAtMs,
    raw: kind === "raw",
    files: files ?? [],
  };
}

export function senderOf(message: Message): Address {
  return { seat: message.senderSeat, host: message.senderHost };
}

export interface Draft {
  id: string;
  kind: Message["kind"];
  sender: Address;
  to: Address;
  scope?: BroadcastScope | undefined;
  body: string;
  files?: StoredFile[] | null | undefined;
  chain?: number;
}

/** A message that nothing has happened to yet. */
export function newMessage(
  { id, kind, sender, to, scope, body, files, chain = 0 }: Draft,
  seq: number,
  now: number,
): Message {
  return {
    key: messageKey(id, sender.host),
    id,
    seq,
    kind,
    senderSeat: sender.seat,
    senderHost: sender.host,
    seat: to.seat,
    host: to.host,
    scope: scope ?? null,
    parts: null,
    body,
    files: files ?? null,
    size: body.length,
    status: "held",
    stage: "due",
    reason: null,
    failure: null,
    chain,
    recordSeq: null,
    topic: null,
    merged: null,
    forwarded: null,
    sentAt: now,
    updatedAt: now,
  };
}

/** Whether a repeated id is a retry, rather than a mistake. */
export function sameContent(earlier: Message, repeat: Message): boolean {
  const signature = ({ kind, senderSeat, seat, scope }: Message): string =>
    JSON.stringify([kind, senderSeat, seat, scope?.rig, scope?.pod]);
  const sameHost = earlier.host === repeat.host || earlier.forwarded !== null;
  const sameBody = earlier.body === repeat.body || (earlier.kind === "raw" && earlier.body === NOT_STORED);
  return sameHost && signature(earlier) === signature(repeat) && sameBody && sameFiles(earlier.files, repeat.files);
}

export function partId(broadcast: Message, index: number): string {
  return `${broadcast.id}:${index + 1}`;
}

function partKeys(message: Message): string[] {
  const length = message.kind === "broadcast" ? (message.parts ?? 0) : 0;
  return Array.from({ length }, (_, index) => messageKey(partId(message, index), message.senderHost));
}

/** The key under which a sender waits for news of this message: for a part, its broadcast's. */
export function watchKey(message: Message): string {
  const isPart = message.scope !== null && message.kind !== "broadcast";
  return isPart ? messageKey(message.id.replace(/:\d+$/, ""), message.senderHost) : message.key;
}

/** Who a message is for, as its envelope says it. */
export function audienceOf({ seat, scope, parts }: Message): string {
  if (!scope) return seat;
  if (scope.rig === undefined && scope.pod === undefined) return "broadcast to topology";
  const count = parts === null ? "" : ` (${parts} ${parts === 1 ? "seat" : "seats"})`;
  return `broadcast to ${scope.rig ?? "*"}${scope.pod === undefined ? "" : `/${scope.pod}`}${count}`;
}

const BEING_HANDED = "it is being handed over; a busy agent reads it after its current step";

export function receiptOf(message: Message): Receipt {
  const { id, seat, host, status } = message;
  const reason = message.stage === "handing" ? BEING_HANDED : message.reason;
  return { id, sessionName: seat || audienceOf(message), host, status, reason: reason ?? undefined, namesakes: [] };
}

export function reportOf({ id, seat, status, reason }: Message, parts: Message[] = []): MessageReport {
  return { id, seat, status, reason: reason ?? undefined, parts: parts.map((part) => reportOf(part)) };
}

const byKeys = preparedRows(messages, { where: anyOf(messages.key, "keys") });

export async function loadMessages(db: Database, keys: string[]): Promise<Map<string, Message>> {
  return indexBy(keys.length === 0 ? [] : await byKeys(db).execute({ keys }), (message) => message.key);
}

export async function loadParts(db: Database, message: Message): Promise<Message[]> {
  const keys = partKeys(message);
  const parts = await loadMessages(db, keys);
  return keys.flatMap((key) => parts.get(key) ?? []);
}
