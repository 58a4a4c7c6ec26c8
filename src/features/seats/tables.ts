import { boolean } from "drizzle-orm/pg-core";
import { int53, name, payload, schema } from "../../platform/store/columns.js";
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

/** What each seat was last seen to do, so that the age of its state outlives the node. */
export const seatStates = schema.table("seat_states", {
  seat: name("seat").primaryKey(),
  /** working, idle, needs_input, running (its runtime cannot tell more), starting, exited or stopped. */
  state: name("state").notNull(),
  since: int53("since").notNull(),
  /** A new launch, or a new prompt, is a new state. Either is empty if there is none. */
  launchId: name("launch_id").notNull(),
  promptId: name("prompt_id").notNull(),
});

export type SeatStateRow = typeof seatStates.$inferSelect;
