import { and, eq, inArray } from "drizzle-orm";
import type { Caller } from "../../api/caller.js";
import { RigError } from "../../api/errors.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { outbox } from "../hosts/tables.js";
import { AFTER_RESTORE } from "./item.js";
import type { ItemStore } from "./item-store.js";
import { ITEM_WHERE } from "./records.js";
import type { ItemRow } from "./tables.js";

/** Those of the items that some host has yet to say where they are. */
export async function stillAsked(tx: Transaction, ids: string[]): Promise<Set<string>> {
  const waiting = and(eq(outbox.kind, ITEM_WHERE.name), inArray(outbox.subject, ids));
  return new Set((await tx.db.select({ id: outbox.subject }).from(outbox).where(waiting)).map(({ id }) => id));
}

/** An item that was blocked in a backup may have another owner by now, so its old one must not finish it too. */
export async function checkMayFinish(
  tx: Transaction,
  { mesh }: ItemStore,
  { id, state }: ItemRow,
  caller: Caller,
): Promise<void> {
  if (state !== "blocked" || !mesh.self.restoredAtSeq || caller.operator || !(await stillAsked(tx, [id])).has(id))
    return;
  const message = `This host was restored from a backup, and ${id} waits for ${AFTER_RESTORE}.`;
  throw new RigError("qitem_not_claimable", message, "Try again once `rig host ls` shows them up.", { state });
}
