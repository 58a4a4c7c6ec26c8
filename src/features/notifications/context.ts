import type { Log } from "../../base/log.js";
import type { Masker } from "../../base/masker.js";
import type { Store } from "../../platform/store/store.js";
import type { Timer } from "../../platform/timer/timer.js";
import type { NotifierAlerts } from "./alerts.js";
import type { AlertFeed } from "./feed.js";

/** What all of a host's notifiers share. */
export interface NotifierContext {
  store: Store;
  timer: Timer;
  log: Log;
  host: string;
  home: string;
  alerts: NotifierAlerts;
  /** Undefined for a host that is no longer linked. */
  feedOf(host: string): AlertFeed | undefined;
  /** Whether a call that failed like this is worth repeating only once the link to the host has come up anew. */
  awaitsLink(host: string, error: unknown): boolean;
  /** Of the secrets that this host knows, its notifiers' URLs among them. */
  masker(): Masker;
}
