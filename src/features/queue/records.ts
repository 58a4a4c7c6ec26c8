import { ItemCancel, ItemOffer, ItemProgress } from "../../api/gen/rigmesh/v1/queue.js";
import type { RecordKind } from "../hosts/records.js";

export const ITEM: RecordKind<ItemOffer> = { name: "item", codec: ItemOffer, work: true };
export const ITEM_CANCEL: RecordKind<ItemCancel> = { name: "item.recall", codec: ItemCancel, work: true };
export const ITEM_PROGRESS: RecordKind<ItemProgress> = { name: "item.progress", codec: ItemProgress, work: false };
