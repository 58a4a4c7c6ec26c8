import { and, asc, desc, eq, gt, inArray, lte, sql } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import type { Alert } from "../../api/gen/rigmesh/v1/alerts.js";
import type { MaskedAlerts } from "../../api/gen/rigmesh/v1/notify.js";
import { type Backoff, backoffMs } from "../../base/backoff.js";
import { chunks, groupBy } from "../../base/collections.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Schedule } from "../../platform/timer/timer.js";
import { READ_AT_ONCE } from "./feed.js";
import { maskAlert } from "./mask.js";
import { brief, summarize } from "./notice.js";
import type { Notifier } from "./notifier.js";
import { LATELY_MS, MOST_SINGLY, nextSend } from "./pacing.js";
import { notifications, waitingFor } from "./tables.js";

const RETRY: Backoff = { firstMs: 1000, maxMs: 300_000 };
const LONGEST_RETRY_AFTER_MS = 3_600_000;
const MOST_IN_SUMMARY = 1000;
/** An older copy is checked with its host before it is sent, if that answers in time. */
const FRESH_MS = 1000;
const CHECK_MS = 2000;

const { id, host, alertId, readAt, dueAt, failures, sentAt } = notifications;
const HEAD = { id, host, alertId, readAt, dueAt, failures };
type Head = Pick<typeof notifications.$inferSelect, keyof typeof HEAD>;

interface Loaded {
  head: Head;
  alert: Alert;
  answerable: boolean;
}

/** Sends one notifier's notifications as they fall due, one request at a time. A failure holds back all of them. */
export class Sender {
  readonly schedule: Schedule;
  /** The outcome of the last send until it is stored, so that a full disk does not have it sent again and again. */
  #unrecorded: ((tx: Transaction) => void) | undefined;

  constructor(private readonly notifier: Notifier) {
    this.schedule = notifier.context.timer.schedule(`notifier ${notifier.row.name}`, () => this.#sendNext());
  }

  async #sendNext(): Promise<number | undefined> {
    const { context, row } = this.notifier;
    const { db, clock } = context.store;
    if (this.#unrecorded) await context.store.write(this.#unrecorded);
    this.#unrecorded = undefined;
    const now = clock.now();
    // Stored times that are further ahead than they can have been set come from a clock that has since gone back.
    if (row.retryAt !== null && row.retryAt > now && row.retryAt <= now + LONGEST_RETRY_AFTER_MS) return row.retryAt;
    const waiting = await db
      .select(HEAD)
      .from(notifications)
      .where(waitingFor(row.name))
      .orderBy(asc(dueAt))
      .limit(MOST_IN_SUMMARY);
    if (waiting.length === 0) return undefined;
    if (waiting.some((head) => head.dueAt > clock.now() + row.afterMs)) return this.#pullForward();
    const lately = await db
      .select({ sentAt })
      .from(notifications)
      .where(and(eq(notifications.notifier, row.name), gt(sentAt, now - LATELY_MS), lte(sentAt, now)))
      .orderBy(desc(sentAt))
      .limit(MOST_SINGLY + 1);
    const { at, burst } = nextSend(
      waiting.map((head) => head.dueAt),
      lately.map((sent) => sent.sentAt ?? 0),
      now,
    );
    if (at > now) return at;
    // One that the service refuses must not keep the others waiting for ever.
    const due = waiting.filter((head) => head.dueAt <= now).sort((a, b) => a.failures - b.failures);
    const loaded = await this.#load(burst ? due : due.slice(0, 1), now);
    if (loaded.length > 0) await this.#send(loaded);
    return now;
  }

  async #pullForward(): Promise<number> {
    const { context, row } = this.notifier;
    return context.store.write(async (tx) => {
      const latest = tx.now + row.afterMs;
      await tx.db
        .update(notifications)
        .set({ dueAt: latest })
        .where(sql`${waitingFor(row.name)} and due_at > ${latest}`);
      return tx.now;
    });
  }

  /** The alerts of `heads` that are still open, as far as can be known. The others' rows are deleted. */
  async #load(heads: Head[], now: number): Promise<Loaded[]> {
    const { context } = this.notifier;
    const masker = context.masker();
    const loaded: Loaded[] = [];
    const gone: string[] = [];
    for (const [host, ofHost] of groupBy(heads, (head) => head.host)) {
      const feed = context.feedOf(host);
      let check = ofHost.some((head) => Math.abs(now - head.readAt) >= FRESH_MS);
      for (const some of chunks(ofHost, READ_AT_ONCE)) {
        const ids = some.map((head) => head.alertId);
        const fresh: MaskedAlerts | undefined = check
          ? await feed?.read(ids, AbortSignal.timeout(CHECK_MS)).catch(() => undefined)
          : undefined;
        check = fresh !== undefined;
        const { alerts = [], answerable = false } = fresh ?? (feed && (await this.#copies(some))) ?? {};
        for (const head of some) {
          const open = alerts.find(({ id }) => id === head.alertId);
          const alert = open && maskAlert(open, masker);
          if (alert) loaded.push({ head, alert: heads.length > 1 ? brief(alert) : alert, answerable });
          else gone.push(head.id);
        }
      }
    }
    if (gone.length > 0) await context.store.write((tx) => gone.map((id) => tx.delete(notifications, id)));
    return loaded;
  }

  async #copies(heads: Head[]): Promise<MaskedAlerts> {
    const ids = heads.map((head) => head.id);
    const rows = await this.notifier.context.store.db.select().from(notifications).where(inArray(id, ids));
    return { alerts: rows.flatMap((row) => row.alert ?? []), answerable: rows.every((row) => row.answerable) };
  }

  async #send(loaded: Loaded[]): Promise<void> {
    const { notifier } = this;
    const { store, log, host } = notifier.context;
    const { name } = notifier.row;
    const alerts = loaded.map(({ alert }) => alert);
    const single = loaded.length === 1 ? loaded[0] : undefined;
    const notice = single?.alert ?? summarize(alerts, host, store.clock.now());
    const failure = await notifier.send(notice, single?.answerable ?? false).then(() => undefined, RigError.from);
    if (failure && notifier.signal.aborted) return;
    this.#unrecorded = (tx) => {
      if (!failure) {
        for (const { head } of loaded) tx.update(notifications, head.id, { sentAt: tx.now, alert: null });
        notifier.recordSuccess(tx);
        tx.emit("notify.sent", name, { alerts: alerts.map((alert) => alert.id) });
        return;
      }
      const failures = notifier.row.failures + 1;
      const asked = Math.min(Number(failure.fields.retryAfterMs ?? 0), LONGEST_RETRY_AFTER_MS);
      const retryAt = tx.now + Math.ceil(Math.max(backoffMs(RETRY, failures), asked));
      if (single) tx.update(notifications, single.head.id, { failures: single.head.failures + 1 });
      notifier.update(tx, { failures, problem: failure.message, retryAt });
      notifier.context.alerts.failed(tx, name, "send", retryAt - tx.now);
      if (failures > 1) return;
      // Any peer can read events, so this one does not even name the server.
      tx.emit("notify.failed", name, { error: failure.code, status: failure.fields.status });
      tx.afterCommit(() =>
        log.warn({ notifier: name, reason: failure.message }, "a notification failed and will be retried"),
      );
    };
    await store.write(this.#unrecorded);
    this.#unrecorded = undefined;
  }
}
