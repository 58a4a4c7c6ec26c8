import { sql } from "drizzle-orm";
import { checkSize, LIMITS } from "../../api/limits.js";
import { indexBy } from "../../base/collections.js";
import type { Database } from "../../platform/store/database.js";
import { archive } from "../../platform/store/tables.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { type KeyRef, keyPrefix, listed, recordId, under, type VersionRef, versionOf } from "./ids.js";
import { type RecordRow, stateRecords } from "./tables.js";

export interface NewRecord extends KeyRef {
  /** Valid JSON text. It is kept byte for byte. */
  payloadJson: string;
  /** The keys that it was made from. */
  dependencies?: string[] | undefined;
  author?: string | undefined;
  writeId?: string | undefined;
}

/** Where a key stands. Numbers go on from the archive, so a version never means two things. */
export interface Head {
  /** The latest version that is not archived, or 0. */
  current: number;
  next: number;
}

/** The heads of many keys in one query, by `keyPrefix`. */
export async function readHeads(db: Database, refs: KeyRef[]): Promise<Map<string, Head>> {
  const prefix = sql`wanted.prefix`;
  // Not max(): planned while the table was empty, that may go on reading every version.
  const rows = await db
    .select({
      prefix: sql<string>`wanted.prefix`,
      live: sql<string | null>`(select id from ${stateRecords}
        where ${under(sql`id`, prefix)} order by id desc limit 1)`,
      archived: sql<string | null>`(select key from ${archive}
        where source = 'state_records' and ${under(sql`key`, prefix)} order by key desc limit 1)`,
    })
    .from(sql`${listed(refs.map(keyPrefix))} wanted(prefix)`);
  return new Map(
    rows.map(({ prefix, live, archived }) => [
      prefix,
      { current: versionOf(live ?? ""), next: versionOf(live ?? archived ?? "") + 1 },
    ]),
  );
}

/** Appends after the key's head in `heads`, and moves that on. */
export function appendAt(tx: Transaction, heads: Map<string, Head>, record: NewRecord): RecordRow {
  const version = heads.get(keyPrefix(record))?.next ?? 1;
  const { taskId, key, payloadJson, dependencies = [], author = null, writeId = null } = record;
  checkSize("payload", payloadJson, LIMITS.payloadBytes);
  const ref = { taskId, key, version };
  const row = { id: recordId(ref), ...ref, at: tx.now, payloadJson, dependencies, author, writeId };
  tx.insert(stateRecords, row);
  heads.set(keyPrefix(record), { current: version, next: version + 1 });
  return row;
}

export function recordsById(db: Database, ids: string[]): Promise<RecordRow[]> {
  return db
    .select()
    .from(stateRecords)
    .where(sql`${stateRecords.id} = any(array(select ${listed(ids)}))`);
}

/** One answer for each of `refs`, in their order. Pass `tx.db` in a write. */
export async function readRecords(db: Database, refs: VersionRef[]): Promise<Array<RecordRow | undefined>> {
  const ids = refs.map(recordId);
  const found = indexBy(await recordsById(db, ids), ({ id }) => id);
  return ids.map((id) => found.get(id));
}
