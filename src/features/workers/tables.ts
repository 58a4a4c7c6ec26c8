import { index, integer } from "drizzle-orm/pg-core";
import { int53, name, payload, schema } from "../../platform/store/columns.js";

/** What workers logged while they were on an item. `text` is one line or several. */
export const workerLogs = schema.table(
  "worker_logs",
  {
    seq: int53("seq").primaryKey(),
    task: name("task").notNull(),
    item: name("item").notNull(),
    seat: name("seat").notNull(),
    at: int53("at").notNull(),
    text: payload<string>("text").notNull(),
    size: integer("size").notNull(),
  },
  (table) => [index("worker_logs_by_task").on(table.task, table.seq), index("worker_logs_by_time").on(table.at)],
);

export type WorkerLogRow = typeof workerLogs.$inferSelect;
