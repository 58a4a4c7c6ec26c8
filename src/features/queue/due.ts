import { and, asc, lte, type SQL, sql } from "drizzle-orm";
import { withinBytes } from "../../platform/store/paging.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { selectRows } from "../../platform/store/whole-rows.js";
import { type ItemRow, items } from "./tables.js";

const MOST_A_COMMIT = 100;

/** Has `act` deal with a page of the items that match `where` and whose `time` has come. Resolves to the next such time. */
export async function actOnDue(
  tx: Transaction,
  time: typeof items.expiresAt | typeof items.wakeAt,
  where: SQL | undefined,
  act: (due: ItemRow[]) => Promise<void>,
): Promise<number | null | undefined> {
  const head = sql`
    select id, size, ${time} as due from ${items} where ${and(where, lte(time, tx.now))}
    order by ${time} limit ${MOST_A_COMMIT}`;
  const page = sql`id = any(array(${withinBytes(sql`id`, head, sql`due`)}))`;
  await act(await selectRows(tx.db, items, { where: page, orderBy: [asc(items.seq)] }));
  const [next] = await tx.db.select({ at: time }).from(items).where(where).orderBy(asc(time)).limit(1);
  return next?.at;
}
