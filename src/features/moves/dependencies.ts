import type { Log } from "../../base/log.js";
import type { Store } from "../../platform/store/store.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Timer } from "../../platform/timer/timer.js";
import type { Alerts } from "../alerts/alerts.js";
import type { Commits } from "../commits/commits.js";
import type { Mesh } from "../hosts/mesh.js";
import type { Merges } from "../merges/merges.js";
import type { ItemStore } from "../queue/item-store.js";
import type { Seats } from "../seats/seats.js";
import type { Spanning } from "../spanning/spanning.js";
import type { Supervision } from "../supervision/supervision.js";
import type { MoveStore } from "./move-store.js";

export interface Dependencies {
  home: string;
  store: Store;
  log: Log;
  timer: Timer;
  alerts: Alerts;
  mesh: Mesh;
  seats: Seats;
  commits: Commits;
  itemStore: ItemStore;
  supervision: Supervision;
  spanning: Spanning;
  merges: Merges;
  /** Queues for `host` all that lives at the rig's home. */
  moveHome(tx: Transaction, rig: string, host: string): Promise<void>;
}

export interface Context extends Dependencies {
  moves: MoveStore;
  /** Aborts when the node stops. */
  signal: AbortSignal;
}
