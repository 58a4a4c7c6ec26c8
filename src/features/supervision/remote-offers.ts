import { nodeCaller } from "../../api/caller.js";
import { refusalOnly } from "../../api/errors.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { loadItem } from "../queue/item.js";
import type { RemoteReplica } from "../queue/remote-replicas.js";
import { locateRelief, moveItem } from "./fallback.js";
import type { Offer } from "./offers.js";
import { reminderText } from "./prompts.js";
import type { Supervision } from "./supervision.js";
import { tellSourceOfStuck } from "./tell-source.js";
import { hasFallenBack } from "./work.js";

// A replica on another host does not see its pool's pending items, so the home does for it what its supervisor would.

/**
 * Reminds the idle replica that was the last to be offered an item, and then has the item count as stuck. It marks
 * `offers`, and resolves to when it is next due.
 */
export async function remindRemote(
  tx: Transaction,
  supervision: Supervision,
  pool: string,
  { before, offers, last }: { before: Offer[]; offers: Offer[]; last: Offer[] },
): Promise<number> {
  const { itemStore, stuck } = supervision.parts;
  const { remoteReplicas } = itemStore;
  const idleAfterMs = remoteReplicas.idleAfterMs(pool) ?? Number.POSITIVE_INFINITY;
  let dueAt = Number.POSITIVE_INFINITY;
  for (const { seat, host, idle, hasClaim, turnAt } of remoteReplicas.of(pool)) {
    const neglected: string[] = [];
    for (const offer of idle && !hasClaim ? last.filter((one) => one.seat === seat) : []) {
      const lateAt = Math.max(offer.remindedAt ?? offer.at, turnAt) + idleAfterMs;
      if (lateAt > tx.now) dueAt = Math.min(dueAt, lateAt);
      else if (offer.remindedAt === undefined) {
        offer.remindedAt = tx.now;
        dueAt = Math.min(dueAt, tx.now + idleAfterMs);
        tx.emit("supervision.reminded", seat, { items: [offer.item] });
        await remoteReplicas.notify(tx, pool, [{ to: seat, body: reminderText([offer.item], false) }]);
      } else {
        neglected.push(offer.item);
        if (!offer.told) await tellSourceOfStuck(tx, itemStore, offer.item, { seat, host });
        offer.told = true;
      }
    }
    const told = [...before, ...offers].flatMap((offer) => (offer.seat === seat && offer.told ? offer.item : []));
    await stuck.setNeglected(tx, seat, told, neglected);
  }
  return dueAt;
}

/** Hands pending items to the fallback of a replica that is at its limit. They stay if that cannot take them. */
export async function fallBackFor(
  tx: Transaction,
  supervision: Supervision,
  { seat, fallback = "" }: RemoteReplica,
  ids: string[],
): Promise<void> {
  const { itemStore } = supervision.parts;
  const move = async (): Promise<void> => {
    const to = locateRelief(supervision, fallback);
    const order = { seat, to, caller: nodeCaller(itemStore.self), progress: { place: "", screen: undefined } };
    for (const id of ids) {
      const item = await loadItem(tx.db, id);
      if (item && !hasFallenBack(item)) await moveItem(tx, itemStore, item, order);
    }
  };
  await move().catch(refusalOnly);
}
