import { RigError } from "../../api/errors.js";
import { isoTime } from "../../api/rpc.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { findItem } from "./find.js";
import { isPassedOn, isWaiting, successorOf, turnIsAhead } from "./item.js";
import type { ItemStore } from "./item-store.js";
import type { ItemDraft } from "./new-item.js";
import type { ItemRow } from "./tables.js";
import { isMeant, waitsOf } from "./waits.js";

/** Whether this host learns how `awaited` ends without the word of `sourceHost`, or of a host that was removed. */
export async function isWatchedHere(
  tx: Transaction,
  { self, mesh }: ItemStore,
  sourceHost: string,
  awaited: string,
): Promise<boolean> {
  let item = await findItem(tx.db, awaited);
  if (!item || !isMeant(self, sourceHost, item)) return false;
  while (item && isPassedOn(item)) {
    const next = successorOf(item);
    if (next === undefined) return item.host === self || mesh.registry.get(item.host) !== undefined;
    item = await findItem(tx.db, next);
  }
  return true;
}

/** What the successor of an item must still wait for, if the item's turn has yet to come. */
export async function turnPassedOn(
  tx: Transaction,
  itemStore: ItemStore,
  item: ItemRow,
): Promise<Pick<ItemDraft, "after" | "notBefore">> {
  const { id, turn, sourceHost } = item;
  if (!turn || !turnIsAhead(item)) return {};
  const after: string[] = [];
  for (const awaited of turn.after) if (await isWatchedHere(tx, itemStore, sourceHost, awaited)) after.push(awaited);
  const unseen = isWaiting(item) && (await waitsOf(tx.db, [id])).find(({ awaited }) => !after.includes(awaited));
  if (unseen) {
    throw new RigError(
      "invalid_transition",
      `${id} waits for ${unseen.awaited}, which only ${sourceHost} can watch.`,
      `Hand it off when its turn has come, or cancel it and create it anew on ${sourceHost}.`,
    );
  }
  return { after, notBefore: isoTime(turn.notBefore) };
}
