import { sql } from "drizzle-orm";
import { index, integer, text } from "drizzle-orm/pg-core";
import { int53, name, payload, schema } from "../../platform/store/columns.js";

/** Rows are only ever appended, and later archived. */
export const stateRecords = schema.table(
  "state_records",
  {
    /** From `recordId`: it sorts by task, key and version, so it is the only index that reads need. */
    id: name("id").primaryKey(),
    taskId: payload<string>("task_id").notNull(),
    key: payload<string>("key").notNull(),
    version: integer("version").notNull(),
    at: int53("at").notNull(),
    /** JSON text, as it was given. */
    payloadJson: text("payload").notNull(),
    dependencies: payload<string[]>("dependencies").notNull(),
    /** A triple. The node's own records have none. */
    author: name("author"),
    /** The client's id for this write, which makes a repeat harmless. */
    writeId: name("write_id"),
  },
  (table) => [index("state_records_by_write").on(table.writeId).where(sql`write_id is not null`)],
);

/** A task has a row here only once something says when it ends. */
export const stateTasks = schema.table(
  "state_tasks",
  {
    /** From `taskPrefix`. */
    prefix: name("prefix").primaryKey(),
    expiresAt: int53("expires_at"),
    finishedAt: int53("finished_at"),
  },
  (table) => [
    index("state_tasks_expiring").on(table.expiresAt).where(sql`expires_at is not null`),
    index("state_tasks_finished").on(table.finishedAt).where(sql`finished_at is not null`),
  ],
);

export type RecordRow = typeof stateRecords.$inferSelect;
