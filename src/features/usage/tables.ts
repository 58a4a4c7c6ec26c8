import { doublePrecision, index, smallint } from "drizzle-orm/pg-core";
import { int53, name, payload, schema } from "../../platform/store/columns.js";
import type { Cursor } from "../agents/file-format.js";

/** The columns of `Figures`. Doubles, because they hold whole numbers exactly and are the fastest to sum. */
function figures() {
  return {
    input: doublePrecision("input").notNull(),
    cacheRead: doublePrecision("cache_read"),
    cacheWrite: doublePrecision("cache_write"),
    output: doublePrecision("output").notNull(),
    nanoUsd: doublePrecision("nano_usd").notNull(),
    unknown: smallint("unknown").notNull(),
  };
}

/** Recent responses: so that none counts twice, and so that a window can begin within an hour. */
export const usageResponses = schema.table(
  "usage_responses",
  {
    id: name("id").primaryKey(),
    at: int53("at").notNull(),
    /** When its hour and its day began, in the host's time zone. */
    hour: int53("hour").notNull(),
    midnight: int53("midnight").notNull(),
    seat: name("seat").notNull(),
    rig: name("rig").notNull(),
    item: name("item").notNull(),
    model: name("model").notNull(),
    day: name("day").notNull(),
    ...figures(),
  },
  (table) => [index("usage_responses_by_time").on(table.at)],
);

/** The sums of each hour and each day, for each seat, rig, item, model and day. */
export const usageTotals = schema.table(
  "usage_totals",
  {
    id: name("id").primaryKey(),
    dimension: name("dimension").notNull(),
    key: name("key").notNull(),
    /** For an hour, when its day began. For a day, 0. */
    parent: int53("parent").notNull(),
    start: int53("start").notNull(),
    ...figures(),
  },
  (table) => [index("usage_totals_by_time").on(table.dimension, table.parent, table.start)],
);

/** All that each item has cost, so that the dearest of a long window are found without reading the others. */
export const usageItems = schema.table(
  "usage_items",
  {
    id: name("id").primaryKey(),
    /** When the first and the last day on which it cost something began. */
    firstDay: int53("first_day").notNull(),
    lastDay: int53("last_day").notNull(),
    ...figures(),
  },
  (table) => [
    index("usage_items_by_cost").on(table.nanoUsd, table.output, table.id, table.firstDay, table.lastDay),
    index("usage_items_by_time").on(table.lastDay),
  ],
);

/** How far each conversation of each seat has been counted. */
export const usageCursors = schema.table(
  "usage_cursors",
  {
    id: name("id").primaryKey(),
    seat: name("seat").notNull(),
    cursor: payload<Cursor>("cursor").notNull(),
  },
  (table) => [index("usage_cursors_by_seat").on(table.seat)],
);

/** What people have answered to `budget.reached`. */
export const budgetAnswers = schema.table("budget_answers", {
  /** The budget, its limit, and the day or the item. */
  id: name("id").primaryKey(),
  raisedTo: doublePrecision("raised_to"),
  /** The alert stays away until then. */
  quietUntil: int53("quiet_until").notNull(),
});

/** What other hosts have reported of the seats and items of a rig that they share with this one. */
export const usageShares = schema.table(
  "usage_shares",
  {
    id: name("id").primaryKey(),
    /** The rig of a seat, or else the item. */
    owner: name("owner").notNull(),
    key: name("key").notNull(),
    host: name("host").notNull(),
    since: int53("since").notNull(),
    tokens: doublePrecision("tokens").notNull(),
    nanoUsd: doublePrecision("nano_usd").notNull(),
    updatedAt: int53("updated_at").notNull(),
  },
  (table) => [index("usage_shares_by_owner").on(table.owner)],
);

export type ResponseRow = typeof usageResponses.$inferSelect;
export type TotalRow = typeof usageTotals.$inferSelect;
export type ItemTotalRow = typeof usageItems.$inferSelect;
