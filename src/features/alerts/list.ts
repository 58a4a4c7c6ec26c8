import { asc, sql } from "drizzle-orm";
import { isAlertId } from "../../api/alerts.js";
import { RigError } from "../../api/errors.js";
import type { Alert, AlertPage } from "../../api/gen/rigmesh/v1/alerts.js";
import type { PageRequest } from "../../api/gen/rigmesh/v1/messages.js";
import { isoTime } from "../../api/rpc.js";
import { SEVERITIES } from "../../api/severity.js";
import { anyOf, type Database, prepared } from "../../platform/store/database.js";
import { pageLimit, takePage } from "../../platform/store/paging.js";
import type { Alerts } from "./alerts.js";
import { type AlertRow, alerts } from "./tables.js";

const IN_ORDER = [asc(alerts.severity), asc(alerts.since), asc(alerts.seq)];

const byIds = prepared((db) =>
  db
    .select()
    .from(alerts)
    .where(anyOf(alerts.id, "ids"))
    .orderBy(...IN_ORDER),
);

/** Those of `ids` that are open. An id may be anything that a user typed. */
export function loadAlerts(db: Database, ids: string[]): Promise<AlertRow[]> {
  return byIds(db).execute({ ids: ids.filter(isAlertId) });
}

export function toAlert(row: AlertRow, host: string): Alert {
  const { id, code, subject, summary, detail, choices, kind } = row;
  const since = isoTime(row.since);
  const [first] = choices;
  return {
    ...{ id, code, host, subject, severity: SEVERITIES[row.severity] ?? "info", since, summary, detail, choices },
    kind,
    at: since,
    from: row.sender,
    body: row.body ?? (detail || summary),
    action: row.action ?? `rig answer ${id} ${first?.id}${first?.needsText ? ' --text "..."' : ""}`,
  };
}

/** A page of alerts, gravest and then oldest first. Its sizes are read first, so text beyond the page is never read. */
export async function listAlerts({ store, host, ready }: Alerts, request: PageRequest): Promise<AlertPage> {
  const [, ...after] = /^(\d{1,2}):(-?\d{1,15}):(\d{1,15})$/.exec(request.cursor ?? "0:-999999999999999:0") ?? [];
  if (after.length === 0)
    throw new RigError("invalid_argument", "That is not a cursor.", "Pass a page's `next` as it is.");
  await ready;
  const limit = pageLimit(request.limit);
  const { id, severity, since, seq, size } = alerts;
  const heads = await store.db
    .select({ id, severity, since, seq, size })
    .from(alerts)
    .where(sql`(${severity}, ${since}, ${seq}) > (${after[0]}::smallint, ${after[1]}::bigint, ${after[2]}::bigint)`)
    .orderBy(...IN_ORDER)
    .limit(limit + 1);
  const page = takePage(heads.slice(0, limit), (head) => head.size);
  const rows = await loadAlerts(
    store.db,
    page.map((head) => head.id),
  );
  const last = page.length < heads.length ? page.at(-1) : undefined;
  return { entries: rows.map((row) => toAlert(row, host)), next: last && `${last.severity}:${last.since}:${last.seq}` };
}
