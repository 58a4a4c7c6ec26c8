import type { Log } from "../../base/log.js";
import type { Store } from "../../platform/store/store.js";
import type { Alerts } from "../alerts/alerts.js";
import type { Commits } from "../commits/commits.js";
import type { Mesh } from "../hosts/mesh.js";
import type { MessageStore } from "../messages/message-store.js";
import type { SeatWork } from "../seats/directory.js";
import type { Seats } from "../seats/seats.js";
import type { JobChecker } from "../seats/validate.js";

export interface Dependencies {
  home: string;
  store: Store;
  log: Log;
  alerts: Alerts;
  mesh: Mesh;
  seats: Seats;
  commits: Commits;
  messageStore: MessageStore;
  work: SeatWork;
  jobs: JobChecker;
}
