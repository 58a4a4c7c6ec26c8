import { bytes, int53, payload, schema } from "../../platform/store/columns.js";

/** What the items that closed in a span of time came to, by destination. */
export const itemTimings = schema.table("item_timings", {
  firstAt: int53("first_at").primaryKey(),
  lastAt: int53("last_at").notNull(),
  destinations: payload<string[]>("destinations").notNull(),
  /** See `pack`. */
  totals: bytes("totals").notNull(),
});
