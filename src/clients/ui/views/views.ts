import { alertVersion } from "../../../api/alerts.js";
import { collectPages } from "../../../api/client/pages.js";
import { RigError } from "../../../api/errors.js";
import type { Alert } from "../../../api/gen/rigmesh/v1/alerts.js";
import { HostRpc, InboxRpc, ViewRpc } from "../../../api/services.js";
import { outbox } from "../../../api/verbs/index.js";
import { type AlertLine, HEARTBEAT_MS, rowLimit, type Views } from "../protocol.js";
import { ITEM_VIEWS } from "./items.js";
import { RUN_VIEWS } from "./runs.js";
import { SEAT_VIEWS } from "./seats.js";
import { TEAM_VIEWS } from "./team.js";
import { USAGE_VIEW } from "./usage.js";
import { isOf, type ViewRequest, type ViewsNamed, WAIT_MS } from "./view.js";

const withVersion = (alert: Alert): AlertLine => ({
  ...alert,
  subject: alert.subject || alert.id,
  version: alertVersion(alert),
});

const lacksAlerts = ({ client, options }: ViewRequest): Promise<boolean> =>
  client.call(ViewRpc.alerts, { id: "" }, options).then(
    () => false,
    (error) => RigError.from(error).code === "protocol_mismatch",
  );

// A peer's acknowledgement is not an event, so whatever waits for one is read again.
export const VIEWS: ViewsNamed<keyof Views> = {
  hosts: {
    // A frozen node is noticed by this alone, since the long polls expect silence.
    read: ({ client, options }) => client.call(HostRpc.list, {}, { ...options, timeoutMs: 2 * HEARTBEAT_MS }),
    touchedBy: (event) => isOf(event, "host.", "message.", "queue."),
    againMs: ({ hosts }) => (hosts.some(({ status, backlog }) => status === "up" && backlog > 0) ? 200 : HEARTBEAT_MS),
  },
  map: {
    read: ({ client, options }, last) => client.call(ViewRpc.map, { version: last?.version, waitMs: WAIT_MS }, options),
  },
  counts: {
    read: ({ client, options }) => client.call(ViewRpc.counts, {}, options),
    touchedBy: (event) => isOf(event, "queue.", "rig."),
  },
  inbox: {
    read: async (request, last) => {
      const { client, params, options } = request;
      const [{ entries, more }, tooOld] = await Promise.all([
        collectPages(rowLimit(params), (page) => client.call(InboxRpc.list, page, options)),
        last?.tooOld !== false && lacksAlerts(request),
      ]);
      return { entries: entries.map(withVersion), more, tooOld };
    },
    touchedBy: (event) => isOf(event, "alert."),
    againMs: ({ tooOld }) => (tooOld ? HEARTBEAT_MS : undefined),
  },
  alerts: {
    read: async ({ client, params: { id }, options }) =>
      (await client.call(ViewRpc.alerts, { id }, options)).entries.map(withVersion),
    touchedBy: (event) => isOf(event, "alert."),
  },
  outbox: {
    read: ({ client, params, options }) => outbox.list.perform(client, { limit: rowLimit(params) }, options),
    touchedBy: (event) => isOf(event, "message.", "queue.", "host.", "seat."),
    anyHost: true,
    againMs: ({ entries }) => (entries.some(({ status }) => status === "queued") ? 2000 : undefined),
  },
  fate: {
    read: ({ client, params: { id }, options }) => client.call(ViewRpc.fate, { id }, options),
    touchedBy: (event, { id = "" }) => id.startsWith(event.subject) || isOf(event, "host."),
    againMs: ({ status }) => (status === "queued" ? 500 : undefined),
  },
  ...SEAT_VIEWS,
  ...ITEM_VIEWS,
  ...RUN_VIEWS,
  ...TEAM_VIEWS,
  usage: USAGE_VIEW,
};
