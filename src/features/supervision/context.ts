import type { Log } from "../../base/log.js";
import type { Store } from "../../platform/store/store.js";
import type { Timer } from "../../platform/timer/timer.js";
import type { Alerts } from "../alerts/alerts.js";
import type { ItemStore } from "../queue/item-store.js";
import type { StuckAlerts } from "../queue/stuck-alerts.js";
import type { ItemRow } from "../queue/tables.js";
import type { Seats } from "../seats/seats.js";

export interface Dependencies {
  store: Store;
  timer: Timer;
  log: Log;
  alerts: Alerts;
  seats: Seats;
  itemStore: ItemStore;
  stuck: StuckAlerts;
}

/** What an item or a seat waits for. */
export interface Wait {
  /** Completes "It waits for", such as "the merge of rig/shop/dev-main". */
  what: string;
  since?: number | undefined;
  until?: number | undefined;
}

/**
 * How another feature names a wait. The item shows it as its `progress`, and no reminder is sent about it. Answer from
 * memory, and call `Supervision.recheck` when a wait ends.
 */
export interface WaitSource {
  forItem?(id: string): Wait | undefined;
  /** Asked about each item of that seat. */
  forSeat?(seat: string, item: Pick<ItemRow, "id" | "sourceSeat" | "tags">): Wait | undefined;
}
