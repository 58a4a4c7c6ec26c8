import { and, eq, notInArray } from "drizzle-orm";
import type { InboxEntry, Mail } from "../../api/gen/rigmesh/v1/messages.js";
import { OPERATOR, triple } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import type { Database } from "../../platform/store/database.js";
import type { PageSource } from "../../platform/store/paging.js";
import { preview } from "../messages/notices.js";
import { lastTransition, loadItems, ownerOf, sourceOf } from "./item.js";
import type { ItemStore } from "./item-store.js";
import { type ItemFilter, newestItems } from "./list.js";
import { ITEM } from "./records.js";
import { type ItemRow, items } from "./tables.js";

/** Items for the operator, and items that wait for the operator's decision. */
export function itemsForOperator(db: Database, itemStore: ItemStore): PageSource<InboxEntry>[] {
  const source =
    (
      filter: () => ItemFilter,
      words: (item: ItemRow) => Pick<InboxEntry, "from" | "body" | "action">,
    ): PageSource<InboxEntry> =>
    async (before, limit) => {
      const { rows, next } = await newestItems(db, filter(), before, limit);
      return {
        rows: rows.map((item) => ({
          id: item.id,
          kind: "item",
          host: itemStore.self,
          at: isoTime(item.updatedAt),
          ...words(item),
        })),
        next,
      };
    };
  // A copy is in the inbox of the host that has the item, as long as that host is linked.
  const decidedHere = () =>
    notInArray(
      items.host,
      itemStore.mesh.registry.all().map((peer) => peer.id),
    );
  return [
    source(
      () => ({ states: ["pending", "in-progress"], destinations: [OPERATOR], where: eq(items.host, itemStore.self) }),
      (item) => ({
        from: triple(sourceOf(item)),
        body: item.summary ?? item.body,
        action: `rig queue done ${item.id}`,
      }),
    ),
    source(
      () => ({ states: ["blocked"], where: and(eq(items.blockedOn, OPERATOR), decidedHere()) }),
      (item) => ({
        from: triple(ownerOf(item)),
        body: [item.summary ?? preview(item.body), lastTransition(item)?.note].filter(Boolean).join("\n"),
        action:
          item.host === itemStore.self
            ? `rig queue resolve ${item.id} --decision "..."`
            : `rig queue handoff ${item.id} --to SEAT`,
      }),
    ),
  ];
}

export function describeOffer(itemStore: ItemStore, item: ItemRow): Mail {
  const status = item.state === "canceled" ? "canceled" : "queued";
  return {
    id: item.id,
    kind: "item",
    from: triple(sourceOf(item)),
    sessionName: item.destination,
    host: item.host,
    status,
    reason: status === "queued" ? itemStore.mesh.whyQueued(item.host) : undefined,
    sentAt: isoTime(item.createdAt),
    preview: preview(item.summary ?? item.body),
  };
}

/** Items that their host has not taken yet. */
export function itemsInTransit(db: Database, itemStore: ItemStore): PageSource<Mail> {
  return async (after, limit) => {
    const { rows, next } = await itemStore.mesh.outbox.page(db, ITEM, after ?? 0, limit);
    const copies = await loadItems(
      db,
      rows.map(({ subject }) => subject),
    );
    return {
      rows: rows.flatMap(({ subject }) => copies.get(subject) ?? []).map((item) => describeOffer(itemStore, item)),
      next,
    };
  };
}
