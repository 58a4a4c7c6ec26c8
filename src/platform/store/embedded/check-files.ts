import { existsSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { damagedDatabase } from "../failures.js";
import type { Store } from "../store.js";
import { changedAt, hasValidChecksum, isEmpty, PAGE_BYTES, pointersOf } from "./page.js";

/** A table or index goes on in another file after 1 GiB. */
const PAGES_A_FILE = 131_072;
const PAGES_A_READ = 128;

/** Calls `visit` with each page that is not empty, and resolves to which blocks those are. */
async function readPages(store: Store, name: string, path: string, visit?: (page: Buffer) => void): Promise<boolean[]> {
  if (!existsSync(path)) throw damagedDatabase(`the file of ${name} is missing: ${path}`);
  const filled: boolean[] = [];
  const pages = Buffer.alloc(PAGES_A_READ * PAGE_BYTES);
  for (let part = 0, file = path; existsSync(file); file = `${path}.${++part}`) {
    const handle = await open(file);
    try {
      for (let first = 0, count = PAGES_A_READ; count === PAGES_A_READ; first += count) {
        count = Math.floor((await handle.read(pages, 0, pages.length, first * PAGE_BYTES)).bytesRead / PAGE_BYTES);
        for (let index = 0; index < count; index++) {
          const page = pages.subarray(index * PAGE_BYTES, (index + 1) * PAGE_BYTES);
          const block = part * PAGES_A_FILE + first + index;
          filled[block] = !isEmpty(page);
          if (!filled[block]) continue;
          if (!hasValidChecksum(page, block)) {
            // It may have been half written just then. With its one connection held, the database touches no file.
            await store.exclusive(() => handle.read(page, 0, PAGE_BYTES, (first + index) * PAGE_BYTES));
            if (!hasValidChecksum(page, block)) throw damagedDatabase(`page ${block} of ${name} is bad, in ${file}`);
          }
          visit?.(page);
        }
      }
    } finally {
      await handle.close();
    }
  }
  return filled;
}

/**
 * Reads every page of the embedded database from the disk while work goes on, and rejects if one is bad. A page that
 * was zeroed or cut off has no checksum to fail, so it is found by the index that points to it.
 */
export function checkFiles(store: Store, folder: string): Promise<void> {
  return store.checkpointLock(async () => {
    const [[written], relations] = await store.exclusive(async (sql) => {
      await sql`checkpoint`;
      return [
        await sql`select pg_current_wal_lsn() - '0/0' as position`,
        await sql`
          select oid::regclass::text as name, pg_relation_filepath(oid) as path, indrelid::regclass::text as parent,
            relam = (select oid from pg_am where amname = 'btree') as btree
          from pg_class left join pg_index on indexrelid = oid
          where relkind in ('r', 't', 'i') and relpersistence = 'p'
          order by coalesce(indrelid, oid), indrelid nulls first`,
      ];
    });
    const lost = (name: string, block: number): Error => damagedDatabase(`page ${block} of ${name} is missing`);
    // Each table comes just before its indexes.
    let table: boolean[] = [];
    for (const { name, path, parent, btree } of relations) {
      const inner = btree ? [0] : [];
      const follow = (page: Buffer): void => {
        // A page that changed since the checkpoint may point to one that is only in memory.
        if (changedAt(page) > Number(written?.position)) return;
        const { leaf, blocks } = pointersOf(page);
        if (!leaf) inner.push(...blocks);
        else for (const block of blocks) if (!table[block]) throw lost(parent, block);
      };
      const filled = await readPages(store, name, join(folder, path), btree ? follow : undefined);
      for (const block of inner) if (!filled[block]) throw lost(name, block);
      if (!parent) table = filled;
    }
  });
}
