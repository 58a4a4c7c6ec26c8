import { type SQL, sql } from "drizzle-orm";
import { boolean, index, integer } from "drizzle-orm/pg-core";
import type { Alert } from "../../api/gen/rigmesh/v1/alerts.js";
import type { NotifierFormat } from "../../api/vocabulary.js";
import { int53, name, payload, schema } from "../../platform/store/columns.js";
import { keysUnder } from "../../platform/store/key-range.js";

/** What is secret about a notifier is in the vault: see `Destination`. */
export const notifiers = schema.table("notifiers", {
  name: name("name").primaryKey(),
  format: name<NotifierFormat | "exec">("format").notNull(),
  /** What may be shown of its URL or command. */
  target: payload<string>("target").notNull(),
  codes: payload<string[]>("codes").notNull(),
  afterMs: int53("after_ms").notNull(),
  answers: boolean("answers").notNull(),
  /** In a row. */
  failures: integer("failures").notNull(),
  problem: payload<string>("problem"),
  retryAt: int53("retry_at"),
  lastSentAt: int53("last_sent_at"),
  /** ntfy's id of the last signed message on the reply topic. */
  lastTap: payload<string>("last_tap"),
});

export type NotifierRow = typeof notifiers.$inferSelect;

/** One for each notifier and open alert. It is kept until the alert clears, which is what sends each alert once. */
export const notifications = schema.table(
  "notifications",
  {
    /** `notifier/host/alert` */
    id: name("id").primaryKey(),
    notifier: name("notifier").notNull(),
    host: name("host").notNull(),
    alertId: name("alert_id").notNull(),
    /** A copy, until it is sent, so that it can be while its host is away. */
    alert: payload<Alert>("alert"),
    /** Whether this host could manage the alert's at `readAt`. */
    answerable: boolean("answerable").notNull(),
    readAt: int53("read_at").notNull(),
    dueAt: int53("due_at").notNull(),
    failures: integer("failures").notNull(),
    sentAt: int53("sent_at"),
    /** The choices whose buttons are spent. */
    tapped: payload<string[]>("tapped").notNull(),
    /** The one of them that is still to be carried out. */
    tap: payload<string>("tap"),
  },
  (table) => [
    index("notifications_waiting").on(table.notifier, table.dueAt).where(sql`sent_at is null`),
    index("notifications_sent").on(table.notifier, table.sentAt).where(sql`sent_at is not null`),
    index("notifications_tapped").on(table.notifier, table.host).where(sql`tap is not null`),
  ],
);

export function notificationId(notifier: string, host: string, alertId: string): string {
  return `${notifier}/${host}/${alertId}`;
}

/** The notifications of a notifier, or those of one host among them. */
export function under(...path: [notifier: string, host?: string]): SQL | undefined {
  return keysUnder(notifications.id, path.join("/"));
}

export function waitingFor(notifier: string): SQL {
  return sql`${notifications.notifier} = ${notifier} and sent_at is null`;
}
