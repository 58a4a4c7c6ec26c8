import { loadArchived } from "../../platform/store/archive.js";
import type { Database } from "../../platform/store/database.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { loadItems } from "./item.js";
import { type ItemRow, items } from "./tables.js";

/** Items from the table or, failing that, from the archive. */
export class FoundItems {
  private constructor(
    private readonly rows: Map<string, ItemRow>,
    private readonly archived: Map<string, ItemRow>,
  ) {}

  static async load(db: Database, ids: string[]): Promise<FoundItems> {
    const rows = await loadItems(db, ids);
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
  for (let start = 0; start < ids.length; start += ITEMS_A_READ) {
    const some = ids.slice(start, start + ITEMS_A_READ);
    const found = await FoundItems.load(db, some);
    for (const id of some) visit(found.get(id), id);
  }
}
