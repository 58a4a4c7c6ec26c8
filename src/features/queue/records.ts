import { PoolNudge } from "../../api/gen/rigmesh/v1/pools.js";
import {
  AwaitedEnded,
  ItemCancel,
  ItemOffer,
  ItemPlace,
  ItemRef,
  ItemSnapshot,
  ItemTransfer,
  ItemUpdate,
} from "../../api/gen/rigmesh/v1/queue.js";
import type { RecordKind } from "../hosts/records.js";

// From the source's host to the item's.
export const ITEM: RecordKind<ItemOffer> = { name: "item", codec: ItemOffer, work: true };
/** A kind of its own, so that a host which knows no attachments refuses it rather than dropping them. */
export const ITEM_WITH_FILES: RecordKind<ItemOffer> = { ...ITEM, name: "item.files" };
/** Likewise, or such a host would hand the item out early. It may have attachments too. */
export const ITEM_THAT_WAITS: RecordKind<ItemOffer> = { ...ITEM, name: "item.waiting" };
/** In the order in which a batch's are stored. */
export const OFFERS = [ITEM_WITH_FILES, ITEM, ITEM_THAT_WAITS];
export const AWAITED_ENDED: RecordKind<AwaitedEnded> = { name: "item.awaited", codec: AwaitedEnded, work: false };
export const ITEM_CANCEL: RecordKind<ItemCancel> = { name: "item.recall", codec: ItemCancel, work: true };
/** The copy is closed, and the item is not. It holds the copy's last step. */
export const COPY_CLOSED: RecordKind<ItemUpdate> = { name: "item.copy-closed", codec: ItemUpdate, work: false };

// Between the hosts of a rig.
/** Its subject is the item's id and its follower. */
export const ITEM_TRANSFER: RecordKind<ItemTransfer> = { name: "item.transfer", codec: ItemTransfer, work: true };
/** From an item's former host to the copy that followed it there. */
export const ITEM_MOVED: RecordKind<ItemPlace> = { name: "item.moved", codec: ItemPlace, work: false };
/** The reply is an `ItemPlace`. */
export const ITEM_WHERE: RecordKind<ItemRef> = { name: "item.where", codec: ItemRef, work: false };
export const POOL_NUDGE: RecordKind<PoolNudge> = { name: "pool.nudge", codec: PoolNudge, work: false };

// From the item's host to the source's.
export const ITEM_UPDATE: RecordKind<ItemUpdate> = { name: "item.update", codec: ItemUpdate, work: false };
export const ITEM_SNAPSHOT: RecordKind<ItemSnapshot> = { name: "item.progress", codec: ItemSnapshot, work: false };
