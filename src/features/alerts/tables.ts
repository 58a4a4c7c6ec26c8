import { index, integer, smallint } from "drizzle-orm/pg-core";
import type { Choice } from "../../api/gen/rigmesh/v1/alerts.js";
import { int53, name, payload, schema } from "../../platform/store/columns.js";

/** The open alerts of this host. One that clears is deleted, and its events remain. */
export const alerts = schema.table(
  "alerts",
  {
    id: name("id").primaryKey(),
    seq: int53("seq").notNull(),
    code: name("code").notNull(),
    subject: name("subject").notNull(),
    occurrence: name("occurrence").notNull(),
    /** An index into SEVERITIES. */
    severity: smallint("severity").notNull(),
    since: int53("since").notNull(),
    summary: payload<string>("summary").notNull(),
    detail: payload<string>("detail").notNull(),
    choices: payload<Choice[]>("choices").notNull(),
    kind: name("kind").notNull(),
    sender: name("sender").notNull(),
    body: payload<string>("body"),
    action: payload<string>("action"),
    size: integer("size").notNull(),
  },
  (table) => [index("alerts_in_order").on(table.severity, table.since, table.seq)],
);

export type AlertRow = typeof alerts.$inferSelect;
