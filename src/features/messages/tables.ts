import { sql } from "drizzle-orm";
import { index, integer } from "drizzle-orm/pg-core";
import type { MessageStatus } from "../../api/vocabulary.js";
import { int53, name, payload, schema } from "../../platform/store/columns.js";
import type { StoredFile } from "../attachments/files.js";

/** What the node has to do next with a message. Users are shown its `status` instead. */
export type Stage =
  /** Waits for its seat on this host. */
  | "due"
  /** Waits for its attachments to reach this host. */
  | "fetching"
  /** Was being handed to its seat. Found so after a crash, it may or may not have gone in. */
  | "handing"
  /** Waits for `rig outbox release`. */
  | "parked"
  /** Another host has it, or will, and reports what becomes of it. */
  | "away"
  /** Is in the operator's inbox. */
  | "unread"
  /** Is unconfirmed, and stays in the outbox until a person has seen that. */
  | "unsure"
  | "closed";

export interface BroadcastScope {
  rig?: string | undefined;
  pod?: string | undefined;
}

/** A message that crosses hosts has a row on each. */
export const messages = schema.table(
  "messages",
  {
    /** `id@origin`: clients choose ids, so two hosts may use the same one. */
    key: name("key").primaryKey(),
    id: name("id").notNull(),
    seq: int53("seq").notNull(),
    kind: name<"message" | "raw" | "notice" | "broadcast">("kind").notNull(),
    senderSeat: name("sender_seat").notNull(),
    senderHost: name("sender_host").notNull(),
    /** Empty for a broadcast, which becomes one message, a part, for each seat in its scope. */
    seat: name("seat").notNull(),
    host: name("host").notNull(),
    scope: payload<BroadcastScope>("scope"),
    /** On a broadcast and on its parts: how many parts there are. */
    parts: integer("parts"),
    body: payload<string>("body").notNull(),
    /** Those of a notice belong to the item that it is about. */
    files: payload<StoredFile[]>("files"),
    size: integer("size").notNull(),
    status: name<MessageStatus>("status").notNull(),
    stage: name<Stage>("stage").notNull(),
    /** Why it waits or failed. A held message with none is only waiting for its turn. */
    reason: payload<string>("reason"),
    /** The refusal as JSON, for a sender who is still waiting. */
    failure: payload<string>("failure"),
    chain: integer("chain").notNull(),
    /** Its record in the mesh's outbox. */
    recordSeq: int53("record_seq"),
    /** Waiting notices with one topic for one seat merge; `merged` says what this one stands for. */
    topic: name("topic"),
    merged: payload<{ count: number; subjects: string[] }>("merged"),
    /** If its seat has moved: the hosts that passed it here, and the last move that it has followed. */
    forwarded: payload<{ via: string[]; epoch: number }>("forwarded"),
    sentAt: int53("sent_at").notNull(),
    updatedAt: int53("updated_at").notNull(),
  },
  (table) => [
    index("messages_by_seat").on(table.seat, table.seq),
    index("messages_due").on(table.seat, table.seq).where(sql`stage in ('due', 'handing')`),
    index("messages_open").on(table.seq).where(sql`stage not in ('closed', 'unread')`),
    index("messages_away").on(table.host, table.seq).where(sql`stage = 'away'`),
    index("messages_for_operator").on(table.stage, table.seq).where(sql`stage in ('unread', 'parked')`),
    index("messages_by_topic").on(table.seat).where(sql`topic is not null and stage in ('due', 'unread')`),
    index("messages_closed").on(table.updatedAt).where(sql`stage = 'closed'`),
  ],
);

export type Message = typeof messages.$inferSelect;
