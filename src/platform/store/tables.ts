import { sql } from "drizzle-orm";
import { boolean, index, text } from "drizzle-orm/pg-core";
import { int53, name, payload, schema } from "./columns.js";

/** The first sequence number that no run of the node has reserved. */
export const counter = schema.table("counter", {
  singleton: boolean("singleton").primaryKey(),
  next: int53("next").notNull(),
});

/** The families of kinds that nearly all events are of. Finding the others needs an index, which these need not pay for. */
export const BUSY_FAMILIES = ["queue", "message", "step", "state"];
export const IS_RARE = sql.raw(`split_part(kind, '.', 1) not in (${BUSY_FAMILIES.map((family) => `'${family}'`)})`);

/** The kinds that work makes when all goes well. The others of their families have an index too. */
export const COMMON_KINDS = [
  ...["queue.created", "queue.in-progress", "queue.done", "message.queued", "message.delivered"],
  ...["state.put", "step.started", "step.succeeded"],
];
export const IS_UNCOMMON = sql.raw(`kind not in (${COMMON_KINDS.map((kind) => `'${kind}'`)})`);

export const events = schema.table(
  "events",
  {
    seq: int53("seq").primaryKey(),
    at: int53("at").notNull(),
    kind: name("kind").notNull(),
    subject: name("subject").notNull(),
    data: payload<Record<string, unknown>>("data").notNull(),
  },
  (table) => [
    index("events_by_subject").on(table.subject, table.seq),
    index("events_rare").on(table.seq).where(IS_RARE),
    index("events_uncommon").on(table.seq).where(IS_UNCOMMON),
  ],
);

/** Rows past their retention, each as the JSON of its columns, under the name of the table it came from. */
export const archive = schema.table(
  "archive",
  {
    source: name("source").notNull(),
    key: name("key").notNull(),
    archivedAt: int53("archived_at").notNull(),
    row: text("row").notNull(),
  },
  (table) => [
    index("archive_lookup").on(table.source, table.key),
    index("archive_by_age").on(table.source, table.archivedAt),
  ],
);
