import { index } from "drizzle-orm/pg-core";
import { int53, name, payload, schema } from "../../platform/store/columns.js";
import type { StoredFile } from "./files.js";

/** What files belong to: a message, an item, an item's answer, or a call that runs on another host. A merge queue's tip has only commits. */
export type OwnerKind = "message" | "item" | "answer" | "call" | "tip";

/** One row for each file of each owner, once this host has it. A file is deleted with its last row. */
export const attachments = schema.table(
  "attachments",
  {
    seq: int53("seq").primaryKey(),
    kind: name<OwnerKind>("kind").notNull(),
    owner: name("owner").notNull(),
    sha256: name("sha256").notNull(),
    name: payload<string>("name").notNull(),
    /** Where it came from, and whom it is for. Both hosts are known to have a right to it. */
    fromHost: name("from_host").notNull(),
    toHost: name("to_host").notNull(),
    toSeat: name("to_seat").notNull(),
    createdAt: int53("created_at").notNull(),
  },
  (table) => [index("attachments_by_sha256").on(table.sha256)],
);

/** Files that are still to be fetched. Until then, what their sender sent that seat from `seq` on waits. */
export const transfers = schema.table(
  "transfers",
  {
    /** `kind:owner` */
    key: name("key").primaryKey(),
    kind: name<OwnerKind>("kind").notNull(),
    owner: name("owner").notNull(),
    seq: int53("seq").notNull(),
    files: payload<StoredFile[]>("files").notNull(),
    fromHost: name("from_host").notNull(),
    fromSeat: name("from_seat").notNull(),
    toHost: name("to_host").notNull(),
    toSeat: name("to_seat").notNull(),
    /** What the owner needs in order to go on once the files are here. */
    deferred: payload<string>("deferred"),
  },
  (table) => [index("transfers_by_sender").on(table.toSeat, table.fromSeat, table.fromHost, table.toHost, table.seq)],
);

export type Transfer = typeof transfers.$inferSelect;
