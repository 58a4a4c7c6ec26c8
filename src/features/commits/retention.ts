import { existsSync } from "node:fs";
import { and, eq, inArray, isNotNull, isNull, lt, notExists, or, type SQL, sql } from "drizzle-orm";
import type { PgColumn } from "drizzle-orm/pg-core";
import type { Log } from "../../base/log.js";
import { Repository } from "../../platform/git/repository.js";
import { type Retention, ROWS_A_MOVE } from "../../platform/store/archive.js";
import type { Store } from "../../platform/store/store.js";
import type { Commits } from "./commits.js";
import { commitRefs, commitUses } from "./tables.js";

/** How long, at least, a commit that nothing uses is kept for the call that is about to. */
const GRACE_MS = 3_600_000;

/** Deletes the refs of archived items, given the items' primary key. List it after their retention. */
export function commitRetention(commits: Commits, store: Store, itemId: PgColumn, log: Log): Retention {
  const gone = (item: PgColumn): SQL | undefined =>
    and(isNotNull(item), sql`not exists (select from ${itemId.table} where ${itemId} = ${item})`);

  /** Git must not hold up a commit, so this runs after it. The rows go last, and a failure is tried again next time. */
  async function deleteRefs(path: string, unused: SQL | undefined): Promise<void> {
    const { key, ref, repository } = commitRefs;
    for (;;) {
      const rows = await store.db
        .select({ key, ref })
        .from(commitRefs)
        .where(and(eq(repository, path), unused))
        .limit(ROWS_A_MOVE);
      if (rows.length === 0) return;
      if (existsSync(path)) await new Repository(path).updateRefs(rows.map((row) => `delete ${row.ref}`));
      await store.write((tx) => {
        for (const row of rows) tx.delete(commitRefs, row.key);
      });
    }
  }

  return async (tx, retention) => {
    const cutoff = Math.min(retention, tx.now - GRACE_MS);
    const { seq, item, createdAt } = commitUses;
    const ended = or(gone(item), and(isNull(item), lt(createdAt, cutoff)));
    const page = tx.db.select({ seq }).from(commitUses).where(ended).limit(ROWS_A_MOVE);
    const deleted = await tx.db.delete(commitUses).where(inArray(seq, page)).returning({ seq });
    if (deleted.length > 0) return deleted.length;

    const uses = tx.db.select({ seq }).from(commitUses).where(eq(commitUses.commit, commitRefs.commit));
    const unusedPin = and(isNull(commitRefs.item), lt(commitRefs.createdAt, cutoff), notExists(uses));
    const unused = or(gone(commitRefs.item), unusedPin);
    const found = await tx.db.selectDistinct({ path: commitRefs.repository }).from(commitRefs).where(unused);
    tx.afterCommit(() => {
      for (const { path } of found)
        commits.refLocks
          .run(path, () => deleteRefs(path, unused))
          .catch((error) => log.warn({ err: error, repository: path }, "old refs could not be deleted"));
    });
    return 0;
  };
}
