import { boolean } from "drizzle-orm/pg-core";
import { name, payload, schema } from "../../platform/store/columns.js";
import type { RigPlan } from "./spec/plan.js";

/** What should be running. What is running is known only to tmux. */
export const rigs = schema.table("rigs", {
  name: name("name").primaryKey(),
  up: boolean("up").notNull(),
  /** The `--cwd` that it was started with. */
  cwd: payload<string>("cwd"),
  /** With the names of its variables but not their values, and no MCP servers: either may be a secret. */
  plan: payload<RigPlan>("plan").notNull(),
  /** Nothing had to be left out of `plan`, so the rig can start from it if its file has gone. */
  whole: boolean("whole").notNull(),
});

export type RigRecord = typeof rigs.$inferSelect;
