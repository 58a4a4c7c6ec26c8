import { ItemCancel, ItemOffer, ItemSnapshot, ItemUpdate } from "../../api/gen/rigmesh/v1/queue.js";
import type { RecordKind } from "../hosts/records.js";

// From the source's host to the item's.
export const ITEM: RecordKind<ItemOffer> = { name: "item", codec: ItemOffer, work: true };
/** A kind of its own, so that a host which knows no attachments refuses it rather than dropping them. */
export const ITEM_WITH_FILES: RecordKind<ItemOffer> = { ...ITEM, name: "item.files" };
export const ITEM_CANCEL: RecordKind<ItemCancel> = { name: "item.recall", codec: ItemCancel, work: true };
/** The copy is closed, and the item is not. It holds the copy's last step. */
export const COPY_CLOSED: RecordKind<ItemUpdate> = { name: "item.copy-closed", codec: ItemUpdate, work: false };

// From the item's host to the source's.
export const ITEM_UPDATE: RecordKind<ItemUpdate> = { name: "item.update", codec: ItemUpdate, work: false };
export const ITEM_SNAPSHOT: RecordKind<ItemSnapshot> = { name: "item.progress", codec: ItemSnapshot, work: false };
