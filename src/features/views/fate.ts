import type { FateOfMail } from "../../api/gen/rigmesh/v1/views.js";
import type { Store } from "../../platform/store/store.js";
import { findMessage, notFound } from "../messages/mailbox.js";
import type { Messages } from "../messages/messages.js";
import { describeOffer } from "../queue/in-transit.js";
import { lastTransition } from "../queue/item.js";
import type { Queue } from "../queue/queue.js";

/** `id` is an item's, or a message's with its origin: `id@host`. */
export async function fateOf({ db }: Store, queue: Queue, { mailbox }: Messages, id: string): Promise<FateOfMail> {
  if (id.includes("@")) {
    const message = await findMessage(db, id);
    if (!message) throw notFound(id);
    return mailbox.describe(message);
  }
  const { itemStore } = queue;
  const item = await queue.require(id);
  const unsent = item.recordSeq !== null && (await itemStore.mesh.outbox.holds(db, item.recordSeq));
  return unsent ? describeOffer(itemStore, item) : { status: item.state, reason: lastTransition(item)?.note };
}
