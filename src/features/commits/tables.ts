import { index } from "drizzle-orm/pg-core";
import { int53, name, payload, schema } from "../../platform/store/columns.js";

/** The refs that this host has made in repositories, and will delete: items' refs, and the pins that outlast `git gc`. */
export const commitRefs = schema.table(
  "commit_refs",
  {
    /** A digest of `repository` and `ref`. */
    key: name("key").primaryKey(),
    /** The git folder that its worktrees share. */
    repository: payload<string>("repository").notNull(),
    ref: name("ref").notNull(),
    commit: name("commit").notNull(),
    /** Null for a pin, which stays while its commit has a use. */
    item: name("item"),
    fromHost: name("from_host").notNull(),
    createdAt: int53("created_at").notNull(),
  },
  (table) => [index("commit_refs_by_commit").on(table.commit)],
);

export type RefRow = typeof commitRefs.$inferSelect;

/** Keeps a commit, and lets `toHost` fetch it, until `item` is archived. With no item it lasts as long as a closed one. */
export const commitUses = schema.table(
  "commit_uses",
  {
    seq: int53("seq").primaryKey(),
    commit: name("commit").notNull(),
    item: name("item"),
    toHost: name("to_host").notNull(),
    createdAt: int53("created_at").notNull(),
  },
  (table) => [index("commit_uses_by_commit").on(table.commit)],
);
