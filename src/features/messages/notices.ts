import { and, sql } from "drizzle-orm";
import { mintMessageId, shortId } from "../../api/ids.js";
import { type Address, NODE_SENDER, OPERATOR, triple } from "../../api/names.js";
import { groupBy, indexBy } from "../../base/collections.js";
import { anyOf, prepared } from "../../platform/store/database.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { StoredFile } from "../attachments/files.js";
import { audienceOf, loadMessages, newMessage } from "./message.js";
import type { MessageStore } from "./message-store.js";
import { type Message, messages } from "./tables.js";

/** A message that the node writes, for a seat or the operator of this host. */
export interface Notice {
  /** If this is not a seat that takes messages, the notice is dropped, or with `orOperator` goes to the inbox. */
  to: string;
  orOperator?: boolean;
  /** On whose behalf; by default the node's own. */
  from?: Address;
  body: string;
  /** Files of this host that it names. A notice that has any does not merge. */
  files?: StoredFile[] | null | undefined;
  /** A notice takes the place of a waiting one with its `topic`, and then names that one's `subject` too. */
  merge?: { topic: string; subject: string } | undefined;
  /** For one that two hosts may both write. The second is dropped. */
  id?: string;
  /** Its place among the seat's messages, if that is already decided. */
  seq?: number | undefined;
}

/** Of the notice that lets an agent go on after the node interrupted it. It must quote no one's words. */
export const UNPAUSE_TOPIC = "unpause";

const SUBJECTS_NAMED = 10;

const waitingNotices = prepared((db) =>
  db
    .select()
    .from(messages)
    .where(and(anyOf(messages.seat, "seats"), sql`topic is not null and stage in ('due', 'unread')`)),
);

export async function notify(tx: Transaction, messageStore: MessageStore, notices: Notice[]): Promise<void> {
  const addressed = notices.flatMap((given) => {
    const notice = mayMerge(given, messageStore) ? given : { ...given, merge: undefined };
    const seat = messageStore.seats.find(notice.to);
    if (notice.to === OPERATOR || (seat && !seat.refusal)) return [notice];
    if (messageStore.movedAway(notice.to)) return [{ ...notice, merge: undefined }];
    return notice.orOperator ? [{ ...notice, to: OPERATOR }] : [];
  });
  const seats = [...new Set(addressed.flatMap((notice) => (notice.merge ? notice.to : [])))];
  const rows = seats.length === 0 ? [] : await waitingNotices(tx.db).execute({ seats });
  const waiting = indexBy(rows, (row) => `${row.seat} ${row.topic}`);

  for (const [slot, alike] of groupBy(addressed, (notice) =>
    notice.merge ? `${notice.to} ${notice.merge.topic}` : notice,
  )) {
    const earlier = typeof slot === "string" ? waiting.get(slot) : undefined;
    const newest = alike.at(-1);
    if (!newest) continue;
    const sender = newest.from ?? { seat: NODE_SENDER, host: messageStore.self };
    const subjects = [...(earlier?.merged?.subjects ?? []), ...alike.flatMap((notice) => notice.merge?.subject ?? [])];
    const merged = newest.merge && {
      count: (earlier?.merged?.count ?? 0) + alike.length,
      subjects: subjects.slice(-SUBJECTS_NAMED - 1),
    };
    const body = newest.body + (merged ? others(merged) : "");
    const draft = {
      id: earlier?.id ?? newest.id ?? mintMessageId(),
      kind: "notice" as const,
      sender,
      to: { seat: newest.to, host: messageStore.self },
      body,
      files: newest.files,
    };
    const message = {
      ...newMessage(draft, alike[0]?.seq ?? tx.seq(), tx.now),
      topic: newest.merge?.topic ?? null,
      merged: merged ?? null,
    };
    if (newest.id && (await loadMessages(tx.db, [message.key])).size > 0) continue;
    if (!earlier) messageStore.place(tx, message);
    else messageStore.reword(tx, earlier, rewording(message));
  }
}

/** A merged notice takes its newest sender's place in line, so one that a transfer holds back would hold the rest too. */
function mayMerge({ files, from, to }: Notice, { attachments }: MessageStore): boolean {
  return !files && !(from && attachments.mayHoldBack(from, to));
}

/** Only ids are carried over, so nobody's words end up under another's name. */
function others({ count, subjects }: NonNullable<Message["merged"]>): string {
  if (count === 1) return "";
  const unnamed = count - subjects.length;
  return `\nAlso: ${subjects.slice(0, -1).join(", ")}${unnamed > 0 ? ` and ${unnamed} more` : ""}`;
}

function rewording({ senderSeat, senderHost, body, size, merged, sentAt, updatedAt }: Message): Partial<Message> {
  return { senderSeat, senderHost, body, size, merged, sentAt, updatedAt };
}

/** Tells the local senders of these messages that they did not arrive, or may not have. */
export function bounce(tx: Transaction, messageStore: MessageStore, settled: Message[]): Promise<void> {
  const bounced = settled.filter(
    ({ key, status, kind, senderHost }) =>
      (status === "failed" || status === "unconfirmed") &&
      kind !== "notice" &&
      senderHost === messageStore.self &&
      // A sender who is still waiting gets it from the call.
      !messageStore.watchers.has(key),
  );
  const notices = bounced.map((message): Notice => {
    const to = message.seat ? triple(message) : `${audienceOf(message)} on ${message.host}`;
    const fate = message.status === "failed" ? "was not delivered" : "may not have been delivered";
    const body = `Your message ${shortId(message.id)} to ${to} ${fate}: ${message.reason}\nIt began: ${preview(message.body)}`;
    return { to: message.senderSeat, orOperator: true, body };
  });
  return notify(tx, messageStore, notices);
}

export function preview(body: string): string {
  const start = body.slice(0, 200).toWellFormed().replace(/\s+/g, " ");
  return body.length > 200 ? `${start}…` : start;
}
