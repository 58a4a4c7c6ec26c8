import type { Answered, AnswerRequest } from "../../api/gen/rigmesh/v1/alerts.js";
import type { AlertChanges, MaskedAlerts } from "../../api/gen/rigmesh/v1/notify.js";
import { OPERATOR } from "../../api/names.js";
import { InboxRpc, NotifyRpc } from "../../api/services.js";
import type { Masker } from "../../base/masker.js";
import type { EventLog } from "../../platform/store/events.js";
import type { Alerts } from "../alerts/alerts.js";
import { answerAlert } from "../alerts/answer.js";
import { loadAlerts, toAlert } from "../alerts/list.js";
import { alerts as openAlerts } from "../alerts/tables.js";
import type { Mesh } from "../hosts/mesh.js";
import { maskAlert } from "./mask.js";

/** An alert can hold 2 MiB of text. */
export const READ_AT_ONCE = 20;
const KINDS = ["alert.raised", "alert.cleared"];
const CHANGES_AT_ONCE = 1000;

/** One host's alerts, as a notifier sees them. NotifyService says what `watch` and `read` give. */
export interface AlertFeed {
  watch(after: number | undefined, signal: AbortSignal): Promise<AlertChanges>;
  read(ids: string[], signal: AbortSignal): Promise<MaskedAlerts>;
  /** As this host's operator. */
  answer(request: AnswerRequest, signal: AbortSignal): Promise<Answered>;
}

export function localFeed(alerts: Alerts, events: EventLog, currentMasker: () => Masker): AlertFeed {
  const { store, host } = alerts;

  async function allOpen(): Promise<AlertChanges> {
    await alerts.ready;
    // The cursor comes first, so a change in between is seen twice rather than never.
    const cursor = await events.head();
    const { id, code, since } = openAlerts;
    const rows = await store.db.select({ id, code, since }).from(openAlerts);
    const now = store.clock.now();
    return {
      cursor,
      cleared: [],
      opened: rows.map(({ since, ...row }) => ({ ...row, ageMs: Math.max(now - since, 0) })),
    };
  }

  return {
    async watch(after, signal) {
      if (after === undefined) return allOpen();
      const page = await events.read({ after, kinds: KINDS, limit: CHANGES_AT_ONCE }, Number.POSITIVE_INFINITY, signal);
      const changes: AlertChanges = { cursor: page.cursor, opened: [], cleared: [] };
      for (const { kind, subject: id, dataJson } of page.events) {
        if (kind === "alert.cleared") changes.cleared.push(id);
        else changes.opened.push({ id, code: String(JSON.parse(dataJson).code), ageMs: 0 });
      }
      return changes;
    },
    async read(ids) {
      const rows = await loadAlerts(store.db, ids.slice(0, READ_AT_ONCE));
      const masker = currentMasker();
      return { answerable: true, alerts: rows.map((row) => maskAlert(toAlert(row, host), masker)) };
    },
    answer: (request) => answerAlert(alerts, request, { seat: OPERATOR, host, inSeat: false, operator: true }),
  };
}

export function remoteFeed(mesh: Mesh, host: string): AlertFeed {
  return {
    watch: (after, signal) => mesh.ask(host, NotifyRpc.watchAlerts, { after }, signal),
    read: (ids, signal) => mesh.ask(host, NotifyRpc.readAlerts, { ids }, signal),
    answer: (request, signal) => mesh.ask(host, InboxRpc.answer, request, signal),
  };
}
