import { ItemOffer, ItemProgress, ItemRecall } from "../../api/gen/rigmesh/v1/queue.js";
import type { RecordKind } from "../hosts/records.js";

export const ITEM: RecordKind<ItemOffer> = { name: "item", codec: ItemOffer, work: true };
export const ITEM_RECALL: RecordKind<ItemRecall> = { name: "item.recall", codec: ItemRecall, work: true };
export const ITEM_PROGRESS: RecordKind<ItemProgress> = { name: "item.progress", codec: ItemProgress, work: false };
