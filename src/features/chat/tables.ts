import { sql } from "drizzle-orm";
import { index, integer } from "drizzle-orm/pg-core";
import { int53, name, payload, schema } from "../../platform/store/columns.js";

/** What was said in each rig's chatroom. */
export const chatLines = schema.table(
  "chat_lines",
  {
    seq: int53("seq").primaryKey(),
    id: name("id").notNull(),
    /** Its place in its room. Unlike `seq`, it stays when the room moves to another host. */
    cursor: int53("cursor").notNull(),
    rig: name("rig").notNull(),
    at: int53("at").notNull(),
    kind: name<"message" | "topic">("kind").notNull(),
    /** A triple. */
    sender: name("sender").notNull(),
    body: payload<string>("body").notNull(),
    size: integer("size").notNull(),
  },
  (table) => [
    index("chat_lines_by_id").on(table.id),
    index("chat_lines_by_rig").on(table.rig, table.cursor),
    index("chat_lines_topics").on(table.rig, table.seq).where(sql`kind = 'topic'`),
    index("chat_lines_by_time").on(table.at).where(sql`kind = 'message'`),
  ],
);
