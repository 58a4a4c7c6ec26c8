import { sql } from "drizzle-orm";
import { boolean, index, integer, smallint } from "drizzle-orm/pg-core";
import type { Transition } from "../../api/gen/rigmesh/v1/queue.js";
import { type ItemState, PRIORITIES, type Tier } from "../../api/vocabulary.js";
import { int53, name, payload, schema } from "../../platform/store/columns.js";
import type { StoredFile } from "../attachments/files.js";
import type { StoredChange } from "../commits/change.js";

/**
 * Added to a copy's `urgency`. In the index, a seat's own items then come before however many were sent to its
 * namesakes on other hosts.
 */
export const COPY_URGENCY = PRIORITIES.length;

/** The conditions of two indexes of unsettled items. A query must have one to use its index. */
export const IS_SHARED = sql`closed_at is null and host <> source_host`;
export const HAS_MOVED = sql`closed_at is null and follower is not null`;

/** Items that live here, and copies of those that this host sent to others. */
export const items = schema.table(
  "items",
  {
    id: name("id").primaryKey(),
    seq: int53("seq").notNull(),
    /** Where the item lives. Only that host changes it. */
    host: name("host").notNull(),
    destination: name("destination").notNull(),
    sourceSeat: name("source_seat").notNull(),
    sourceHost: name("source_host").notNull(),
    /** An index into PRIORITIES, plus COPY_URGENCY for a copy. */
    urgency: smallint("urgency").notNull(),
    tier: name<Tier>("tier"),
    tags: payload<string[]>("tags").notNull(),
    summary: payload<string>("summary"),
    body: payload<string>("body").notNull(),
    files: payload<StoredFile[]>("files"),
    change: payload<StoredChange>("change"),
    quiet: boolean("quiet").notNull(),
    /** The ids of the items that were handed off to make this one, oldest first. */
    chain: payload<string[]>("chain").notNull(),
    /** How often agents had passed work on in a row when it was made. Null for never. */
    hops: integer("hops"),
    taskId: name("task_id"),
    resultSchema: payload<Record<string, unknown>>("result_schema"),
    expiresAt: int53("expires_at"),
    /** What it was made to wait for. */
    turn: payload<{ after: string[]; notBefore: number | null }>("turn"),
    createdAt: int53("created_at").notNull(),
    /** Only for an item that has changed hosts: the host whose copy follows this row, in place of its source's. */
    follower: name("follower"),
    /** For a copy: the outbox record that carries the item to its host. */
    recordSeq: int53("record_seq"),
    /** For a copy: its host has been asked to cancel it. Its work is then never returned to an earlier owner. */
    cancelRequestedAt: int53("cancel_requested_at"),

    state: name<ItemState>("state").notNull(),
    claimedBy: name("claimed_by"),
    claimedAt: int53("claimed_at"),
    attempt: integer("attempt").notNull(),
    /** The worker that claimed it, and the length of its lease. */
    holder: name("holder"),
    leaseMs: integer("lease_ms"),
    dueAt: int53("due_at"),
    blockedOn: payload<string>("blocked_on"),
    /** While it is blocked: when its owner is woken, or when to see whether its turn has come. */
    wakeAt: int53("wake_at"),
    handedOffTo: name("handed_off_to"),
    /** The id of the item that it was handed off to. A copy does not know it. */
    successor: name("successor"),
    closureReason: name("closure_reason"),
    closureTarget: payload<string>("closure_target"),
    /** JSON text, as it was given. */
    result: payload<string>("result"),
    /** The files and the commits that came with the result. */
    answerFiles: payload<StoredFile[]>("answer_files"),
    answerChange: payload<StoredChange>("answer_change"),
    /** Its `files` or its `change` have yet to reach their place on this host, so nobody can take it. */
    fetching: boolean("fetching"),
    /** Kept in the row, so that it travels to the copy and into the archive with it. */
    history: payload<Transition[]>("history").notNull(),
    size: integer("size").notNull(),
    updatedAt: int53("updated_at").notNull(),
    /** Null while `isUnsettled`. */
    closedAt: int53("closed_at"),
  },
  (table) => [
    index("items_by_state").on(table.state, table.seq),
    index("items_by_destination").on(table.destination, table.state, table.urgency, table.seq),
    index("items_by_source").on(table.sourceSeat, table.state, table.seq),
    index("items_blocked").on(table.blockedOn).where(sql`state = 'blocked'`),
    index("items_expiring").on(table.expiresAt).where(sql`state = 'pending' and expires_at is not null`),
    index("items_shared").on(table.host, table.sourceHost, table.seq).where(IS_SHARED),
    index("items_moved").on(table.seq).where(HAS_MOVED),
    index("items_due").on(table.dueAt).where(sql`state = 'in-progress' and due_at is not null`),
    index("items_waking").on(table.wakeAt).where(sql`wake_at is not null`),
    index("items_closed").on(table.closedAt).where(sql`closed_at is not null`),
  ],
);

export type ItemRow = typeof items.$inferSelect;

/** For each item that waits its turn, the items that have yet to be done. */
export const itemWaits = schema.table(
  "item_waits",
  {
    /** `item/awaited` */
    id: name("id").primaryKey(),
    item: name("item").notNull(),
    /** Those of `item`. */
    host: name("host").notNull(),
    sourceHost: name("source_host").notNull(),
    awaited: name("awaited").notNull(),
    /** Why `awaited` ended without being done. */
    failure: payload<string>("failure"),
  },
  (table) => [
    index("item_waits_by_item").on(table.item),
    index("item_waits_by_awaited").on(table.awaited),
    index("item_waits_shared").on(table.sourceHost).where(sql`host <> source_host`),
  ],
);

export type WaitRow = typeof itemWaits.$inferSelect;
