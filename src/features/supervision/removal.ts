import { and, eq, inArray, or, sql } from "drizzle-orm";
import { triple } from "../../api/names.js";
import { OPEN_STATES } from "../../api/vocabulary.js";
import { groupBy } from "../../base/collections.js";
import type { Database } from "../../platform/store/database.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { RosterSeat } from "../layouts/layout.js";
import { loadItem } from "../queue/item.js";
import type { ItemStore } from "../queue/item-store.js";
import { type ItemRow, items } from "../queue/tables.js";
import type { SeatPlan } from "../seats/spec/plan.js";
import type { RigRecord } from "../seats/tables.js";
import type { Supervision } from "./supervision.js";
import { poolOffers } from "./tables.js";
import { tellSource } from "./tell-source.js";
import { queuesOf } from "./work.js";

const ITEMS_NAMED = 10;

type Affected = Pick<ItemRow, "id" | "destination" | "claimedBy" | "sourceSeat" | "sourceHost">;

export function nameItems(affected: Array<{ id: string }>): string {
  const named = affected.slice(0, ITEMS_NAMED).map(({ id }) => id);
  return `${named.join(", ")}${affected.length > named.length ? ` and ${affected.length - named.length} more` : ""}`;
}

/** What becomes of open items if a rig's seats change from `before` to `after`. A pool in `roster` goes on elsewhere. */
export async function itemsAffected(
  db: Database,
  self: string,
  before: SeatPlan[],
  after: SeatPlan[],
  roster: RosterSeat[] = [],
): Promise<{ gone: string[]; returned: Affected[]; orphaned: Affected[] }> {
  const kept = new Set([...after.flatMap(queuesOf), ...roster.flatMap(({ pool }) => pool ?? [])]);
  const queues = [...new Set(before.flatMap(queuesOf))];
  const gone = queues.filter((name) => !kept.has(name));
  if (gone.length === 0) return { gone, returned: [], orphaned: [] };
  const { id, destination, claimedBy, sourceSeat, sourceHost } = items;
  const rows = await db
    .select({ id, destination, claimedBy, sourceSeat, sourceHost })
    .from(items)
    .where(
      and(
        inArray(destination, queues),
        inArray(items.state, OPEN_STATES),
        eq(items.host, self),
        or(inArray(claimedBy, gone), and(sql`claimed_by is null`, inArray(destination, gone))),
      ),
    )
    .orderBy(items.seq);
  return {
    gone,
    returned: rows.filter((item) => kept.has(item.destination)),
    orphaned: rows.filter((item) => !kept.has(item.destination)),
  };
}

async function returnToPool(tx: Transaction, itemStore: ItemStore, id: string): Promise<void> {
  const item = await loadItem(tx.db, id);
  if (!item) return;
  const note = `${item.claimedBy} was removed.`;
  const freed = itemStore.automatic(tx, item, { verb: "update", state: "pending", note });
  const { blockedOn } = item;
  const blocked = blockedOn === null ? [] : [itemStore.automatic(tx, freed.after, { verb: "block", blockedOn })];
  await itemStore.record(tx, [freed, ...blocked]);
  tx.emit("supervision.returned", item.claimedBy ?? "", { item: id, to: item.destination });
}

/** Runs in the commit that stores a rig. */
export async function onSeatsRemoved(
  tx: Transaction,
  supervision: Supervision,
  rig: string,
  record: RigRecord | undefined,
): Promise<void> {
  const { seats, itemStore, stuck } = supervision.parts;
  const before = seats.registry.rig(rig)?.plan.seats ?? [];
  const roster = (await seats.layouts.read(tx, rig))?.seats;
  const { gone, returned, orphaned } = await itemsAffected(
    tx.db,
    itemStore.self,
    before,
    record?.plan.seats ?? [],
    roster,
  );
  for (const name of gone) {
    await stuck.setNeglected(tx, name, supervision.records.get(name).stuck, []);
    supervision.seatAlerts.show(tx, name, undefined);
    supervision.records.delete(tx, name);
    tx.delete(poolOffers, name);
  }
  for (const { id } of returned) await returnToPool(tx, itemStore, id);
  for (const alike of groupBy(orphaned, (item) => `${item.sourceSeat} ${item.sourceHost}`).values()) {
    const [first] = alike;
    if (!first || (first.sourceHost === itemStore.self && gone.includes(first.sourceSeat))) continue;
    const owners = new Set(alike.map(({ destination }) => triple({ seat: destination, host: itemStore.self })));
    const body = `Nobody will work on ${nameItems(alike)}: ${[...owners].join(", ")} was removed. The operator has an alert.`;
    tellSource(tx, itemStore, { seat: first.sourceSeat, host: first.sourceHost }, body);
  }
}
