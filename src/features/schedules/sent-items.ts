import { eq } from "drizzle-orm";
import { NODE_SENDER } from "../../api/names.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { AlertSource } from "../alerts/definition.js";
import type { ItemStore } from "../queue/item-store.js";
import type { ItemRow } from "../queue/tables.js";
import { recordFailure } from "./fire.js";
import { schedules } from "./tables.js";

/** A schedule's item for another host fails its schedule if that host refuses it, and clears the alert once it is taken up. */
export function followSentItems(itemStore: ItemStore, failed: AlertSource): void {
  const { self } = itemStore;
  const isSent = ({ sourceSeat, sourceHost, host, tags }: ItemRow): boolean =>
    sourceSeat === NODE_SENDER &&
    sourceHost === self &&
    host !== self &&
    tags.some((tag) => tag.startsWith("schedule:"));

  async function scheduleOf(tx: Transaction, item: ItemRow): Promise<string | undefined> {
    const [row] = await tx.db.select({ id: schedules.id }).from(schedules).where(eq(schedules.lastWork, item.id));
    return row?.id;
  }

  itemStore.onRefuse.push(async (tx, item, error) => {
    const id = isSent(item) && (await scheduleOf(tx, item));
    if (id) recordFailure(tx, failed, id, error);
    return Boolean(id);
  });
  itemStore.onChange.push(async (tx, changes) => {
    for (const { after } of changes) {
      const id = isSent(after) && ["in-progress", "done"].includes(after.state) && (await scheduleOf(tx, after));
      if (id) failed.clear(tx, id);
    }
  });
}
