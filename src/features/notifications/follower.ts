import type { AlertChanges } from "../../api/gen/rigmesh/v1/notify.js";
import { chunks, indexBy } from "../../base/collections.js";
import { Loop } from "../../base/loop.js";
import { saysItCannotSend } from "./alerts.js";
import type { NotifierContext } from "./context.js";
import { type AlertFeed, READ_AT_ONCE } from "./feed.js";
import { type NotifierRow, notificationId, notifications, under } from "./tables.js";

export interface Subscriber {
  readonly row: Pick<NotifierRow, "name" | "codes" | "afterMs">;
  /** Its notifications have changed. */
  wake(): void;
}

export function matchesCode(pattern: string, code: string): boolean {
  return pattern.endsWith(".*") ? code.startsWith(pattern.slice(0, -1)) : code === pattern;
}

/**
 * Keeps the notifications of one host equal to its open alerts. It starts from the whole list, also after any failure,
 * and stores no cursor, which a restored backup would rewind. Then it waits in one call for the next change.
 */
export class Follower {
  readonly #stopping = new AbortController();
  readonly #loop: Loop;

  constructor(
    private readonly context: NotifierContext,
    private readonly host: string,
    private readonly subscribers: Subscriber[],
  ) {
    this.#loop = new Loop(`alerts of ${host}`, context.log, () =>
      this.#follow().catch((error) => {
        if (!context.awaitsLink(host, error) && !this.#stopping.signal.aborted) throw error;
      }),
    );
  }

  wake(): void {
    this.#loop.wake();
  }

  stop(): Promise<void> {
    this.#stopping.abort();
    return this.#loop.stop();
  }

  async #follow(): Promise<void> {
    const { signal } = this.#stopping;
    const feed = this.context.feedOf(this.host);
    if (!feed) return;
    const all = await feed.watch(undefined, signal);
    const open = new Set(all.opened.map(({ id }) => id));
    const known = new Map<Subscriber, Set<string>>();
    const cleared = new Set<string>();
    for (const subscriber of this.subscribers) {
      const rows = await this.context.store.db
        .select({ id: notifications.alertId })
        .from(notifications)
        .where(under(subscriber.row.name, this.host));
      known.set(subscriber, new Set(rows.map(({ id }) => id)));
      for (const { id } of rows) if (!open.has(id)) cleared.add(id);
    }
    let changes: AlertChanges = { ...all, cleared: [...cleared] };
    while (!signal.aborted) {
      await this.#forget(changes.cleared, known);
      await this.#learn(feed, changes.opened, known);
      changes = await feed.watch(changes.cursor, signal);
    }
  }

  async #forget(cleared: string[], known: Map<Subscriber, Set<string>>): Promise<void> {
    const gone = [...known].flatMap(([{ row }, ids]) =>
      cleared.filter((id) => ids.delete(id)).map((id) => notificationId(row.name, this.host, id)),
    );
    if (gone.length === 0) return;
    await this.context.store.write((tx) => {
      for (const id of gone) tx.delete(notifications, id);
    });
    for (const subscriber of this.subscribers) subscriber.wake();
  }

  async #learn(feed: AlertFeed, opened: AlertChanges["opened"], known: Map<Subscriber, Set<string>>): Promise<void> {
    const { host } = this;
    const wanting = ({ id, code }: { id: string; code: string }): Subscriber[] =>
      this.subscribers.filter((one) => {
        const { codes } = one.row;
        return !known.get(one)?.has(id) && (codes.length === 0 || codes.some((each) => matchesCode(each, code)));
      });
    const wanted = indexBy(
      opened.filter((alert) => wanting(alert).length > 0),
      ({ id }) => id,
    );
    for (const ids of chunks([...wanted.keys()], READ_AT_ONCE)) {
      this.#stopping.signal.throwIfAborted();
      const { alerts, answerable } = await feed.read(ids, this.#stopping.signal);
      await this.context.store.write((tx) => {
        for (const alert of alerts) {
          for (const subscriber of wanting(alert)) {
            const { name: notifier, afterMs } = subscriber.row;
            if (host === this.context.host && saysItCannotSend(alert, notifier)) continue;
            const dueAt = tx.now + Math.max(afterMs - (wanted.get(alert.id)?.ageMs ?? 0), 0);
            tx.insert(notifications, {
              ...{ id: notificationId(notifier, host, alert.id), notifier, host, alertId: alert.id, alert, answerable },
              ...{ readAt: tx.now, dueAt, failures: 0, sentAt: null, tapped: [], tap: null },
            });
            tx.afterCommit(() => {
              known.get(subscriber)?.add(alert.id);
              subscriber.wake();
            });
          }
        }
      });
    }
  }
}
