import { and, eq, gt, inArray, lte, min, sql } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import { triple } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import type { Schedule, Timer } from "../../platform/timer/timer.js";
import type { Alerts } from "../alerts/alerts.js";
import { type AlertDraft, type Answer, choice } from "../alerts/definition.js";
import { preview } from "../messages/notices.js";
import { CANCEL, REASSIGN, reassignOrCancel } from "./alert-choices.js";
import { itemNotFound, loadItem, ownerOf } from "./item.js";
import type { ItemStore } from "./item-store.js";
import { type ItemRow, items } from "./tables.js";

const REMIND = choice("remind", "Remind its owner");

function stuckAlert(item: ItemRow): AlertDraft {
  return {
    subject: item.id,
    since: item.dueAt ?? undefined,
    summary: `${item.id} is past the deadline of its tier, ${item.tier}.`,
    body: `${item.id} is past the deadline of its tier, ${item.tier}.\n${item.summary ?? preview(item.body)}`,
    detail: item.summary ?? preview(item.body),
    choices: [REMIND, REASSIGN, CANCEL],
    from: ownerOf(item),
  };
}

/** Claimed items whose tier's deadline has passed. Stop the schedule that it returns with the node. */
export function defineStuckAlerts(alerts: Alerts, itemStore: ItemStore, timer: Timer): Schedule {
  const { store } = alerts;
  const timed = and(sql`state = 'in-progress' and due_at is not null`, eq(items.host, itemStore.self));

  // The alert stays after a reminder, because the item is still late.
  const remind = ({ alert, text = "", caller, record }: Answer): Promise<void> =>
    store.write(async (tx) => {
      record(tx);
      const item = await loadItem(tx.db, alert.subject);
      if (!item) throw itemNotFound(alert.subject);
      const body = `Queue item ${item.id} was due at ${isoTime(item.dueAt)} - finish it, or say what blocks it. ${text}`;
      const owner = ownerOf(item);
      const seat = itemStore.seats.find(owner.seat);
      if (!seat || seat.refusal) {
        throw new RigError(
          "seat_takes_no_messages",
          `${triple(owner)} cannot be reminded.`,
          "Reassign or cancel the item.",
        );
      }
      const from = caller.host === itemStore.self ? { from: caller } : {};
      await itemStore.messages.notify(tx, [{ to: owner.seat, body: body.trim(), ...from }]);
    });

  const stuck = alerts.define({
    code: "item.stuck",
    severity: "warning",
    kind: "item",
    answer: (answer) => (answer.choice === REMIND.id ? remind(answer) : reassignOrCancel(alerts, itemStore, answer)),
    causes: {
      subjects: async (tx) => {
        const late = and(timed, lte(items.dueAt, tx.now));
        return (await tx.db.select({ id: items.id }).from(items).where(late)).map(({ id }) => id);
      },
      describe: async (tx, ids) => {
        const late = and(inArray(items.id, ids), timed, lte(items.dueAt, tx.now));
        return (await tx.db.select().from(items).where(late)).map(stuckAlert);
      },
    },
  });

  const deadlines = timer.schedule("item deadlines", async () => {
    const startedAt = store.clock.now();
    await stuck.reconcile();
    const [next] = await store.db
      .select({ at: min(items.dueAt) })
      .from(items)
      .where(and(timed, gt(items.dueAt, startedAt)));
    return next?.at;
  });
  deadlines.scan();

  itemStore.onChange.push((tx, changes) => {
    for (const { before, after } of changes) {
      const { tier, host, state, dueAt } = after;
      if (tier === null || host !== itemStore.self) continue;
      if (state !== "in-progress" || dueAt !== before?.dueAt) stuck.clear(tx, after.id);
      if (state === "in-progress" && dueAt !== null) tx.afterCommit(() => deadlines.dueAt(dueAt));
    }
  });
  return deadlines;
}
