import { and, eq, sql } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import { ensure } from "../../base/collections.js";
import { Loop } from "../../base/loop.js";
import { outage } from "../../platform/store/database.js";
import { readButton, type Tap } from "./buttons.js";
import type { Notifier } from "./notifier.js";
import { notificationId, notifications } from "./tables.js";

/**
 * Turns taps on a notifier's buttons into answers. A tap is stored as it spends its button, and is carried out from
 * there, so it waits for a host that is away.
 */
export class Taps {
  /** By host, so that one that is frozen holds up no other. */
  readonly #loops = new Map<string, Loop>();

  constructor(
    private readonly notifier: Notifier,
    private readonly key: string,
  ) {}

  /** Anyone may write to the reply topic, so what is not signed costs no write and gets no reply. */
  async receive(messageId: string, text: string): Promise<void> {
    const { notifier } = this;
    const tap = readButton(this.key, text);
    if (!tap) return;
    const id = notificationId(notifier.row.name, tap.host, tap.alertId);
    const refusal = await notifier.context.store.write(async (tx) => {
      notifier.update(tx, { lastTap: messageId });
      const [row] = await tx.db
        .select({ tapped: notifications.tapped, tap: notifications.tap })
        .from(notifications)
        .where(eq(notifications.id, id));
      const spent = row?.tapped.includes(tap.choice);
      if (row && !spent)
        tx.update(notifications, id, { tapped: [...row.tapped, tap.choice], tap: row.tap ?? tap.choice });
      if (row && !spent && row.tap === null) return undefined;
      tx.emit("notify.refused", notifier.row.name, { ...tap, error: row ? "button_used" : "alert_gone" });
      if (!row) return "It was answered, or what it asked has changed.";
      return spent ? "That button was used before." : "An earlier tap is still on its way.";
    });
    if (refusal) await this.#tell(tap, refusal);
    else this.carryOut(tap.host);
  }

  carryOut(host: string): void {
    const { context, row, signal } = this.notifier;
    if (signal.aborted) return;
    ensure(this.#loops, host, () => new Loop(`taps of ${row.name}`, context.log, () => this.#answerAll(host))).wake();
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#loops.values()].map((loop) => loop.stop()));
  }

  async #answerAll(host: string): Promise<void> {
    const { context, row, signal } = this.notifier;
    const feed = context.feedOf(host);
    if (!feed) return;
    const waiting = await context.store.db
      .select({ id: notifications.id, alertId: notifications.alertId, choice: notifications.tap })
      .from(notifications)
      .where(and(eq(notifications.notifier, row.name), eq(notifications.host, host), sql`tap is not null`));
    for (const { id, alertId, choice } of waiting) {
      const tap = { host, alertId, choice: choice ?? "" };
      const failure = await feed.answer({ id: alertId, choice: tap.choice, env: {} }, signal).then(
        () => undefined,
        (error) => (outage(error) ? Promise.reject(error) : RigError.from(error)),
      );
      if (failure && (signal.aborted || context.awaitsLink(host, failure))) return;
      // The link broke and is up again. An error that names another host is the answer's own, as that of `host.down` is.
      if (failure?.code === "host_unreachable" && (failure.fields.host ?? host) === host) throw failure;
      await context.store.write((tx) => {
        tx.update(notifications, id, { tap: null });
        tx.emit(failure ? "notify.refused" : "notify.answered", row.name, { ...tap, error: failure?.code });
      });
      if (failure) await this.#tell(tap, failure.message);
    }
  }

  /** A phone takes the notification away at the tap, so without this the person would think it answered. */
  async #tell({ host, alertId, choice }: Tap, why: string): Promise<void> {
    const { context, row } = this.notifier;
    await this.notifier
      .say("refused", `Your "${choice}" for ${alertId} on ${host} did nothing. ${why}`)
      .catch((error) =>
        context.log.warn({ notifier: row.name, reason: RigError.from(error).message }, "a refusal was not sent"),
      );
  }
}
