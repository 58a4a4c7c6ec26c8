import { and, eq, inArray, lt, not, or, sql } from "drizzle-orm";
import type { PgColumn } from "drizzle-orm/pg-core";
import type { Log } from "../../base/log.js";
import { type Retention, ROWS_A_MOVE } from "../../platform/store/archive.js";
import type { FileStore } from "./file-store.js";
import { attachments, transfers } from "./tables.js";

/** Deletes the files of what has been archived, given the owners' primary keys. List it after their retentions. */
export function attachmentRetention(
  files: FileStore,
  owners: { message: PgColumn; item: PgColumn },
  log: Log,
): Retention {
  const { seq, kind, owner, sha256, createdAt } = attachments;
  const gone = (key: PgColumn) => not(sql`exists (select from ${key.table} where ${key} = ${owner})`);
  const usedAt = new Map<string, number>();
  return async (tx, cutoff) => {
    const entries = await files.entries();
    const orphaned = or(
      and(eq(kind, "message"), gone(owners.message)),
      and(inArray(kind, ["item", "answer"]), gone(owners.item)),
      and(eq(kind, "call"), lt(createdAt, cutoff)),
    );
    const page = tx.db.select({ seq }).from(attachments).where(orphaned).limit(ROWS_A_MOVE);
    const deleted = await tx.db.delete(attachments).where(inArray(seq, page)).returning({ sha256, createdAt });
    for (const row of deleted) usedAt.set(row.sha256, Math.max(row.createdAt, usedAt.get(row.sha256) ?? 0));
    if (deleted.length > 0 || entries.length === 0) return deleted.length;

    const kept = await tx.db.selectDistinct({ sha256 }).from(attachments);
    const coming = await tx.db.select({ files: transfers.files }).from(transfers);
    const digests = (rows: Array<{ sha256: string }>): Set<string> => new Set(rows.map((row) => row.sha256));
    const [whole, partial] = [digests(kept), digests(coming.flatMap((transfer) => transfer.files))];
    const unused = entries.filter((entry) => !whole.has(entry) && !partial.has(entry.split(".", 1)[0] ?? ""));
    tx.afterCommit(() => {
      files.remove(unused, usedAt).catch((error) => log.warn({ err: error }, "old attachments could not be deleted"));
      usedAt.clear();
    });
    return 0;
  };
}
