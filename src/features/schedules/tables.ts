import { sql } from "drizzle-orm";
import { boolean, index } from "drizzle-orm/pg-core";
import { int53, name, payload, schema } from "../../platform/store/columns.js";
import type { Timing } from "../../platform/timer/timing.js";

/** Where each schedule stands. What it starts is in its rig's plan. */
export const schedules = schema.table(
  "schedules",
  {
    /** `rig/id` */
    id: name("id").primaryKey(),
    rig: name("rig").notNull(),
    timing: payload<Timing>("timing").notNull(),
    paused: boolean("paused").notNull(),
    /** Null while it is paused or its rig is down, and when no time is left. */
    dueAt: int53("due_at"),
    /** The item or run that it last started. */
    lastWork: name("last_work"),
    /** When it was last due or run by hand, and what came of that. */
    lastAt: int53("last_at"),
    lastOutcome: name<"started" | "skipped" | "failed">("last_outcome"),
    skips: int53("skips").notNull(),
  },
  (table) => [
    index("schedules_by_rig").on(table.rig),
    index("schedules_due").on(table.dueAt).where(sql`due_at is not null`),
  ],
);

export type ScheduleRow = typeof schedules.$inferSelect;
