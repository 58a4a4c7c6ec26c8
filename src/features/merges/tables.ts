import { sql } from "drizzle-orm";
import { index } from "drizzle-orm/pg-core";
import type { Merge } from "../../api/gen/rigmesh/v1/merges.js";
import { int53, name, payload, schema } from "../../platform/store/columns.js";

/** A merge commit that has passed its check, and the tip that it was made on. */
export interface Candidate {
  tip: string;
  commit: string;
  /** A `git` was started to move the branch to it, and has not been seen to end well. */
  moving: boolean;
}

/** The entries of this host's merge queues, and copies of those elsewhere that concern it. */
export const merges = schema.table(
  "merges",
  {
    id: name("id").primaryKey(),
    seq: int53("seq").notNull(),
    rig: name("rig").notNull(),
    entry: payload<Merge>("entry").notNull(),
    /** The host that has its commits. */
    fromHost: name("from_host").notNull(),
    candidate: payload<Candidate>("candidate"),
    finishedAt: int53("finished_at"),
  },
  (table) => [
    index("merges_open").on(table.seq).where(sql`finished_at is null`),
    index("merges_finished").on(table.finishedAt).where(sql`finished_at is not null`),
  ],
);

export type MergeRow = typeof merges.$inferSelect;
