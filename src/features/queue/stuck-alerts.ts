import { and, eq, gt, inArray, lte, min, sql } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import { mintMessageId } from "../../api/ids.js";
import { triple } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Timer } from "../../platform/timer/timer.js";
import type { Alerts } from "../alerts/alerts.js";
import { type AlertDraft, type AlertSource, type Answer, choice } from "../alerts/definition.js";
import { newMessage } from "../messages/message.js";
import { CANCEL, REASSIGN, reassignOrCancel } from "./alert-choices.js";
import { itemNotFound, loadItem, ownerOf } from "./item.js";
import type { ItemStore } from "./item-store.js";
import { summaryOf } from "./notices.js";
import { type ItemRow, items } from "./tables.js";

const REMIND = choice("remind", "Remind its owner");

function stuckAlert(item: ItemRow): AlertDraft {
  const summary = `${item.id} is past the deadline of its tier, ${item.tier}.`;
  const detail = summaryOf(item);
  return {
    subject: item.id,
    since: item.dueAt ?? undefined,
    summary,
    body: `${summary}\n${detail}`,
    detail,
    choices: [REMIND, REASSIGN, CANCEL],
    from: ownerOf(item),
  };
}

/** The occurrence is the seat that was reminded. That of a passed deadline is empty. */
function neglectAlert(item: ItemRow, seat: string): AlertDraft {
  const summary = `${item.id} is stuck: ${seat} is idle, and a reminder did not help.`;
  const detail = summaryOf(item);
  const from = { seat, host: item.host };
  const choices = [REMIND, REASSIGN, CANCEL];
  return { subject: item.id, occurrence: seat, summary, detail, body: `${summary}\n${detail}`, choices, from };
}

export interface StuckAlerts {
  /** Makes `now` the items that `seat` neglects in spite of a reminder, in place of `before`. */
  setNeglected(tx: Transaction, seat: string, before: string[], now: string[]): Promise<void>;
  stop(): Promise<void>;
}

/** Claimed items whose tier's deadline has passed, and items that a seat neglects. */
export function defineStuckAlerts(alerts: Alerts, itemStore: ItemStore, timer: Timer): StuckAlerts {
  const { store } = alerts;
  const timed = and(sql`state = 'in-progress' and due_at is not null`, eq(items.host, itemStore.self));

  // The alert stays after a reminder, because the item is still late.
  const remind = ({ alert, text = "", caller, record }: Answer): Promise<void> =>
    store.write(async (tx) => {
      record(tx);
      const item = await loadItem(tx.db, alert.subject);
      if (!item) throw itemNotFound(alert.subject);
      const what = alert.occurrence ? "is still open" : `was due at ${isoTime(item.dueAt)}`;
      const body = `Queue item ${item.id} ${what} - finish it, or say what blocks it. ${text}`;
      const owner = { seat: alert.occurrence || ownerOf(item).seat, host: item.host };
      const seat = itemStore.seats.find(owner.seat);
      const isRemote = itemStore.remoteReplicas.of(item.destination).some((replica) => replica.seat === owner.seat);
      if (!isRemote && (!seat || seat.refusal)) {
        throw new RigError(
          "seat_takes_no_messages",
          `${triple(owner)} cannot be reminded.`,
          "Reassign or cancel the item.",
        );
      }
      if (seat && alert.occurrence) {
        // As the operator's own words, since an agent that was interrupted goes on for no one else.
        const draft = { id: mintMessageId(), kind: "message" as const, sender: caller, to: owner, body: body.trim() };
        return void itemStore.messages.messageStore.place(tx, newMessage(draft, tx.seq(), tx.now));
      }
      const from = caller.host === itemStore.self ? { from: caller } : {};
      await itemStore.remoteReplicas.notify(tx, item.destination, [{ to: owner.seat, body: body.trim(), ...from }]);
    });

  const stuck: AlertSource = alerts.define({
    code: "item.stuck",
    severity: "warning",
    kind: "item",
    answer: (answer) => (answer.choice === REMIND.id ? remind(answer) : reassignOrCancel(alerts, itemStore, answer)),
    causes: {
      subjects: async (tx) => {
        const late = and(timed, lte(items.dueAt, tx.now));
        const overdue = (await tx.db.select({ id: items.id }).from(items).where(late)).map(({ id }) => id);
        return [...overdue, ...alerts.open.subjects("item.stuck", tx).filter((id) => stuck.occurrence(id, tx))];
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

  const relieve = (tx: Transaction, id: string): void => {
    stuck.clear(tx, id);
    // Its deadline may have passed meanwhile.
    tx.afterCommit(stuck.reconcileSoon);
  };

  itemStore.onChange.push((tx, changes) => {
    for (const { before, after } of changes) {
      const { tier, host, state, dueAt } = after;
      if (before && stuck.occurrence(after.id, tx)) relieve(tx, after.id);
      if (tier === null || (host !== itemStore.self && before?.host !== itemStore.self)) continue;
      if (state !== "in-progress" || host !== itemStore.self || dueAt !== before?.dueAt) stuck.clear(tx, after.id);
      if (state === "in-progress" && dueAt !== null) tx.afterCommit(() => deadlines.dueAt(dueAt));
    }
  });
  return {
    stop: deadlines.stop,
    async setNeglected(tx, seat, before, now) {
      for (const id of before) if (!now.includes(id) && stuck.occurrence(id, tx) === seat) relieve(tx, id);
      for (const id of now) {
        const item = stuck.occurrence(id, tx) === undefined ? await loadItem(tx.db, id) : undefined;
        if (item) stuck.raise(tx, neglectAlert(item, seat));
      }
    },
  };
}
