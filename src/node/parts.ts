import type { Registry } from "prom-client";
import type { Log } from "../base/log.js";
import type { Alerts } from "../features/alerts/alerts.js";
import type { Identity } from "../features/hosts/identity.js";
import type { Mesh } from "../features/hosts/mesh.js";
import type { McpClient } from "../features/mcp/client.js";
import type { Messages } from "../features/messages/messages.js";
import type { Send } from "../features/messages/raw-answers.js";
import type { Notifications } from "../features/notifications/notifications.js";
import type { Pipelines } from "../features/pipelines/pipelines.js";
import type { Queue } from "../features/queue/queue.js";
import type { Engine } from "../features/runs/engine.js";
import type { FailureAlerts } from "../features/runs/failure-alerts.js";
import type { Seats } from "../features/seats/seats.js";
import type { State } from "../features/state/state.js";
import type { Supervision } from "../features/supervision/supervision.js";
import type { Transcripts } from "../features/transcripts/transcripts.js";
import type { Workers } from "../features/workers/workers.js";
import type { EventLog } from "../platform/store/events.js";
import type { Store } from "../platform/store/store.js";
import type { Declarations } from "./declared/declarations.js";
import type { Settings } from "./settings.js";

/** Everything a running node is made of. Services take the parts that they need. */
export interface Parts {
  home: string;
  log: Log;
  settings: Settings;
  self: Identity;
  store: Store;
  events: EventLog;
  alerts: Alerts;
  notifications: Notifications;
  metrics: Registry;
  declared: Declarations;
  mesh: Mesh;
  seats: Seats;
  transcripts: Transcripts;
  failures: FailureAlerts;
  send: Send;
  pipelines: Pipelines;
  messages: Messages;
  mcp: McpClient;
  queue: Queue;
  workers: Workers;
  supervision: Supervision;
  engine: Engine;
  state: State;
}
