import { and, asc, eq, like, min } from "drizzle-orm";
import { triple } from "../../api/names.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Alerts } from "../alerts/alerts.js";
import { type AlertDraft, type AlertSource, type Answer, type Causes, choice, DISMISS } from "../alerts/definition.js";
import { attachedLines } from "./envelope.js";
import { GUARD_PREFIX } from "./loop-guard.js";
import { IS_PARKED, IS_UNREAD, oldestPage } from "./mailbox.js";
import { loadMessages, senderOf } from "./message.js";
import type { MessageStore } from "./message-store.js";
import type { Messages } from "./messages.js";
import { preview } from "./notices.js";
import { placeAgain, syncGuard } from "./release.js";
import { type Message, messages } from "./tables.js";

export const MAIL = "mail";

// A reason is stored as JSON source, so it begins with a quote.
const HELD_BY_GUARD = and(IS_PARKED, like(messages.reason, `"${GUARD_PREFIX}%`));

function mailAlert(message: Message, { attachments }: MessageStore): AlertDraft {
  return {
    subject: message.key,
    since: message.sentAt,
    summary: preview(message.body),
    detail: [message.body, ...attachedLines(attachments.paths(message.files))].join("\n"),
    choices: [DISMISS],
    from: senderOf(message),
    action: `rig inbox dismiss ${message.id}`,
  };
}

/** Messages for the operator, until they are dismissed. */
export function defineMailAlerts(alerts: Alerts, { messageStore, mailbox }: Messages): void {
  const mail = alerts.define({
    code: MAIL,
    severity: "info",
    kind: "message",
    answer: ({ alert, record }) =>
      alerts.store.write(async (tx) => {
        record(tx);
        await mailbox.markRead(tx, alert.subject);
      }),
    causes: {
      subjects: async (tx) =>
        (await tx.db.select({ key: messages.key }).from(messages).where(IS_UNREAD).orderBy(asc(messages.seq))).map(
          ({ key }) => key,
        ),
      describe: async (tx, keys) =>
        [...(await loadMessages(tx.db, keys)).values()]
          .filter(({ stage }) => stage === "unread")
          .map((message) => mailAlert(message, messageStore)),
    },
  });
  messageStore.onChange.push((tx, message) => {
    if (message.stage === "unread") mail.raise(tx, mailAlert(message, messageStore));
  });
  mailbox.onRead.push(mail.clear);
}

export const GUARD_CHOICES = [choice("release", "Release"), choice("discard", "Discard")];

/** What else the loop guard holds. Its subjects are ids, which unlike a seat's name have no "@". */
export interface HeldWork extends Causes {
  answer(answer: Answer): Promise<void>;
  raiseWith(tripped: AlertSource): void;
}

/** Seats whose messages the loop guard holds, and the work that it holds. */
export function defineGuardAlerts(alerts: Alerts, { messageStore, guard }: Messages, work: HeldWork): void {
  const isSeat = (subject: string): boolean => subject.includes("@");
  const draft = (held: { seat: string; reason: string | null; since: number | null }): AlertDraft => {
    const from = { seat: held.seat, host: alerts.host };
    return {
      subject: held.seat,
      since: held.since ?? undefined,
      summary: `Messages from ${held.seat} are being held (${held.reason}).`,
      choices: GUARD_CHOICES,
      from,
      action: "rig outbox release",
    };
  };
  const heldSeats = (tx: Transaction) =>
    tx.db
      .select({ seat: messages.senderSeat, reason: messages.reason, since: min(messages.sentAt) })
      .from(messages)
      .where(HELD_BY_GUARD)
      .groupBy(messages.senderSeat, messages.reason);

  async function answer({ alert, choice, caller, record }: Answer): Promise<void> {
    const reason = `discarded by ${triple(caller)}`;
    for (let first = true, more = true; more; first = false) {
      more = await alerts.store.write(async (tx) => {
        if (first) record(tx);
        const { rows, next } = await oldestPage(tx.db, and(HELD_BY_GUARD, eq(messages.senderSeat, alert.subject)));
        if (choice === "release") await placeAgain(tx, messageStore, rows);
        else for (const message of rows) messageStore.advance(tx, message, { status: "canceled", reason });
        await syncGuard(tx, guard);
        return next !== undefined;
      });
    }
  }

  const tripped = alerts.define({
    code: "guard.tripped",
    severity: "warning",
    kind: "message",
    answer: (given) => (isSeat(given.alert.subject) ? answer(given) : work.answer(given)),
    causes: {
      subjects: async (tx) => [...(await heldSeats(tx)).map(({ seat }) => seat), ...(await work.subjects(tx))],
      describe: async (tx, subjects) => [
        ...(await heldSeats(tx)).filter(({ seat }) => subjects.includes(seat)).map(draft),
        ...(await work.describe(tx, subjects)),
      ],
    },
  });
  work.raiseWith(tripped);
  messageStore.onChange.push((tx, { stage, senderSeat: seat, reason, sentAt }) => {
    if (stage === "parked" && reason?.startsWith(GUARD_PREFIX) && tripped.occurrence(seat, tx) === undefined)
      tripped.raise(tx, draft({ seat, reason, since: sentAt }));
  });
  guard.onSync.push((tx, held) => tripped.keepOnly(tx, (subject) => held.has(subject) || !isSeat(subject)));
}
