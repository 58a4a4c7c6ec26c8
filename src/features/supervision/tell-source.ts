import { attempt } from "../../api/errors.js";
import { mintMessageId } from "../../api/ids.js";
import { type Address, NODE_SENDER, OPERATOR, triple, WEBHOOK_SENDER } from "../../api/names.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { newMessage } from "../messages/message.js";
import { loadItem, sourceOf } from "../queue/item.js";
import type { ItemStore } from "../queue/item-store.js";

/** Tells the source of an item, on any host, what an alert here says. This host's operator has the alert itself. */
export function tellSource(tx: Transaction, { self, messages }: ItemStore, to: Address, body: string): void {
  if (to.seat === NODE_SENDER || to.seat === WEBHOOK_SENDER || (to.seat === OPERATOR && to.host === self)) return;
  const sender = { seat: NODE_SENDER, host: self };
  const kind = to.host === self ? "notice" : "message";
  // A source that has gone, or takes no messages, cannot be told.
  attempt(() =>
    messages.messageStore.place(tx, newMessage({ id: mintMessageId(), kind, sender, to, body }, tx.seq(), tx.now)),
  );
}

export async function tellSourceOfStuck(
  tx: Transaction,
  itemStore: ItemStore,
  id: string,
  idle: Address,
): Promise<void> {
  const item = await loadItem(tx.db, id);
  const body = `Queue item ${id} is stuck: ${triple(idle)} is idle, and a reminder did not help. The operator has an alert.`;
  if (item && triple(sourceOf(item)) !== triple(idle)) tellSource(tx, itemStore, sourceOf(item), body);
}
