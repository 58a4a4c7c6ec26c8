import { sql } from "drizzle-orm";
import { index, integer } from "drizzle-orm/pg-core";
import type { LogKind } from "../../api/runs.js";
import { int53, name, payload, schema } from "../../platform/store/columns.js";

/** What steps and workers logged, masked. `text` is one line or several. */
export const taskLogs = schema.table(
  "task_logs",
  {
    seq: int53("seq").primaryKey(),
    task: name("task").notNull(),
    kind: name<LogKind>("kind").notNull(),
    /** The step, or the worker's seat. */
    source: name("source").notNull(),
    at: int53("at").notNull(),
    level: name("level").notNull(),
    text: payload<string>("text").notNull(),
    size: integer("size").notNull(),
  },
  (table) => [
    index("task_logs_by_task").on(table.task, table.kind, table.seq),
    index("task_logs_of_workers").on(table.at).where(sql`kind = 'worker'`),
  ],
);
