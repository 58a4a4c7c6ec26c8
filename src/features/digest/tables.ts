import { integer } from "drizzle-orm/pg-core";
import { int53, schema } from "../../platform/store/columns.js";

/** How the items that closed in a span of time ended. The spans follow each other, with a few hundred items in each. */
export const itemTallies = schema.table("item_tallies", {
  firstAt: int53("first_at").primaryKey(),
  lastAt: int53("last_at").notNull(),
  finished: integer("finished").notNull(),
  failed: integer("failed").notNull(),
});
