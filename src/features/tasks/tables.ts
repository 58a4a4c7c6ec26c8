import { bytes, int53, payload, schema } from "../../platform/store/columns.js";

/** What the items that closed in a span of time came to, by destination. See `pack`. */
export const itemTimings = schema.table("item_timings", {
  firstAt: int53("first_at").primaryKey(),
  lastAt: int53("last_at").notNull(),
  keys: payload<string[]>("destinations").notNull(),
  totals: bytes("totals").notNull(),
});

/** The same for the runs that ended in a span, and for their steps. */
export const runTimings = schema.table("run_timings", {
  firstAt: int53("first_at").primaryKey(),
  lastAt: int53("last_at").notNull(),
  /** When the first of those steps ended, which can be long before its run did. */
  earliestAt: int53("earliest_at").notNull(),
  keys: payload<string[]>("keys").notNull(),
  totals: bytes("totals").notNull(),
});
