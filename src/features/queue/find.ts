import { and, lt, sql } from "drizzle-orm";
import { chunks, indexBy } from "../../base/collections.js";
import { loadArchived } from "../../platform/store/archive.js";
import { BATCH_BYTES, splitIfRowsLarge } from "../../platform/store/batch-size.js";
import { anyOf, type Database } from "../../platform/store/database.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { preparedRows } from "../../platform/store/whole-rows.js";
import { loadItems } from "./item.js";
import { type ItemRow, items } from "./tables.js";

const smallRows = preparedRows(items, { where: and(anyOf(items.id, "ids"), lt(items.size, sql.placeholder("size"))) });

/** The items that a batch's inputs name, one each. If they are too large for one commit, it throws to have the batch halved. */
export async function loadBatch(db: Database, ids: string[]): Promise<Map<string, ItemRow>> {
  if (ids.length <= 1) return loadItems(db, ids);
  const small = await smallRows(db).execute({ ids, size: Math.ceil(BATCH_BYTES / ids.length) });
  const rows = indexBy(small, ({ id }) => id);
  const rest = ids.filter((id) => !rows.has(id));
  if (rest.length === 0) return rows;
  await splitIfRowsLarge(db, items, rest);
  return new Map([...rows, ...(await loadItems(db, rest))]);
}

/** Items from the table or, failing that, from the archive. */
export class FoundItems {
  private constructor(
    private readonly rows: Map<string, ItemRow>,
    private readonly archived: Map<string, ItemRow>,
  ) {}

  /** With `loadBatch` as `loader`, it is bounded in the same way. */
  static async load(db: Database, ids: string[], loader = loadItems): Promise<FoundItems> {
    const rows = await loader(db, ids);
    return new FoundItems(
      rows,
      await loadArchived(
        db,
        items,
        ids.filter((id) => !rows.has(id)),
      ),
    );
  }

  get(id: string): ItemRow | undefined {
    return this.rows.get(id) ?? this.archived.get(id);
  }

  /** Call it before recording a change to the item, because an archived row cannot be changed. */
  willChange(tx: Transaction, after: ItemRow): void {
    const archived = this.rows.has(after.id) ? undefined : this.archived.get(after.id);
    if (archived) tx.insert(items, archived);
    this.rows.set(after.id, after);
  }
}

export async function findItem(db: Database, id: string): Promise<ItemRow | undefined> {
  return (await FoundItems.load(db, [id])).get(id);
}

/** An item can hold a few MiB. */
const ITEMS_A_READ = 50;

/** Calls `visit` for each id in order, without holding all the items in memory at once. */
export async function forEachItem(
  db: Database,
  ids: string[],
  visit: (item: ItemRow | undefined, id: string) => void,
): Promise<void> {
  for (const some of chunks(ids, ITEMS_A_READ)) {
    const found = await FoundItems.load(db, some);
    for (const id of some) visit(found.get(id), id);
  }
}
