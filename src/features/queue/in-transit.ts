import type { Mail } from "../../api/gen/rigmesh/v1/messages.js";
import { triple } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import type { Database } from "../../platform/store/database.js";
import type { PageSource } from "../../platform/store/paging.js";
import { preview } from "../messages/notices.js";
import { loadItems, sourceOf } from "./item.js";
import type { ItemStore } from "./item-store.js";
import { OFFERS } from "./records.js";
import type { ItemRow } from "./tables.js";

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
    const { rows, next } = await itemStore.mesh.outbox.page(db, OFFERS, after ?? 0, limit);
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
