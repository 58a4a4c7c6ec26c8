import { and, eq, inArray, sql } from "drizzle-orm";
import { parseUserJson } from "../../api/data.js";
import { attempt, RigError } from "../../api/errors.js";
import { OPERATOR } from "../../api/names.js";
import { OPEN_STATES } from "../../api/vocabulary.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Alerts } from "../alerts/alerts.js";
import { type AlertDraft, type Answer, choice } from "../alerts/definition.js";
import { attachedLines } from "../messages/envelope.js";
import { preview } from "../messages/notices.js";
import { changeAsAnswer } from "./alert-choices.js";
import { lastTransition, loadItem, loadItems, ownerOf, sourceOf } from "./item.js";
import type { ItemStore } from "./item-store.js";
import { changeLines } from "./notices.js";
import { isApproval, isQuestion } from "./questions.js";
import { type ItemRow, items } from "./tables.js";

const CHOICES = [choice("answer", "Answer", true), choice("decline", "Decline")];
const APPROVAL_CHOICES = [choice("approve", "Approve"), choice("reject", "Send back with a reason", true)];

/** The place in its history at which the item's present question was asked. Notes that came later ask nothing. */
function askedAt({ history, state }: ItemRow): number {
  const asking = state === "blocked" ? ["blocked"] : ["pending", "in-progress"];
  const first = history.findLastIndex((step) => !asking.includes(step.state)) + 1;
  if (state !== "blocked") return first;
  return Math.max(
    first,
    history.findLastIndex(({ verb, note }) => verb === "block" && note),
  );
}

function questionAlert(item: ItemRow, asked: number, { attachments }: ItemStore): AlertDraft {
  const { id, summary, body, history } = item;
  const title = summary ?? preview(body);
  const step = history[asked];
  const alert = { subject: id, occurrence: String(asked), since: step && Date.parse(step.ts), choices: CHOICES };
  if (item.state !== "blocked")
    return {
      ...alert,
      ...(isApproval(item) && { choices: APPROVAL_CHOICES }),
      summary: preview(title),
      detail: [body, ...attachedLines(attachments.paths(item.files)), ...changeLines(id, item.change)].join("\n"),
      body: isApproval(item) ? undefined : (summary ?? undefined),
      from: sourceOf(item),
    };
  const question = [title, step?.note].filter(Boolean).join("\n");
  const notes = history.slice(asked + 1).flatMap(({ verb, note }) => (note && verb !== "move" ? `Note: ${note}` : []));
  return {
    ...alert,
    summary: preview(step?.note || title),
    detail: [question, ...notes].join("\n"),
    from: ownerOf(item),
    action: `rig queue resolve ${id} --decision "..."`,
  };
}

/** Text that is JSON stands for that value, unless only the text itself fits the item's schema. */
async function finishWith(
  itemStore: ItemStore,
  alerts: Alerts,
  answer: Answer,
  text: string,
  note?: string,
): Promise<void> {
  const finish = (resultJson: string): Promise<void> =>
    changeAsAnswer(alerts, itemStore, answer, { verb: "done", resultJson, note });
  const value = attempt(() => parseUserJson("answer", text));
  if (value === null || value instanceof RigError) return finish(JSON.stringify(text));
  await finish(text).catch(async (error) => {
    if (!(error instanceof RigError && error.code === "schema_mismatch")) throw error;
    await finish(JSON.stringify(text)).catch(() => Promise.reject(error));
  });
}

/** Items for the operator, and items that are blocked on the operator's decision. */
export function defineQuestionAlerts(alerts: Alerts, itemStore: ItemStore): void {
  const { self } = itemStore;
  const asks = (item: ItemRow): boolean => item.host === self && isQuestion(item);

  async function answer(answer: Answer): Promise<void> {
    const { alert, choice, text = "" } = answer;
    if (choice === "answer" && text.trim() === "")
      throw new RigError("answer_required", "The answer is empty.", "Say what it is with --text, or decline.");
    // If the item changes before the answer's commit, so does its alert, and the answer is refused.
    const blocked = (await loadItem(alerts.store.db, alert.subject))?.state === "blocked";
    if (blocked) {
      const note = choice === "answer" ? text : `The operator declined to decide. ${text}`.trim();
      return changeAsAnswer(alerts, itemStore, answer, { verb: "resolve", note });
    }
    if (choice === "approve") return finishWith(itemStore, alerts, answer, "yes", answer.text);
    if (choice === "answer") return finishWith(itemStore, alerts, answer, text);
    return changeAsAnswer(alerts, itemStore, answer, { verb: "update", state: "denied", note: answer.text });
  }

  async function subjects(tx: Transaction): Promise<string[]> {
    const unblocked = OPEN_STATES.filter((state) => state !== "blocked");
    const found: string[] = [];
    for (const where of [
      and(eq(items.destination, OPERATOR), inArray(items.state, unblocked)),
      and(sql`state = 'blocked'`, eq(items.blockedOn, OPERATOR)),
    ]) {
      const rows = await tx.db
        .select({ id: items.id })
        .from(items)
        .where(and(where, eq(items.host, self)));
      for (const { id } of rows) found.push(id);
    }
    return found;
  }

  const questions = alerts.define({
    code: "item.question",
    severity: "warning",
    kind: "item",
    answer,
    causes: {
      subjects,
      describe: async (tx, ids) =>
        [...(await loadItems(tx.db, ids)).values()]
          .filter(asks)
          .map((item) => questionAlert(item, askedAt(item), itemStore)),
    },
  });

  itemStore.onChange.push((tx, changes) => {
    for (const { before, after } of changes) {
      const asked = before && asks(before);
      if (!asks(after)) {
        if (asked) questions.clear(tx, after.id);
        continue;
      }
      const { verb, note } = lastTransition(after) ?? {};
      // An item that has moved here brings its question along.
      const anew = verb !== "move" && (!asked || before.blockedOn !== after.blockedOn || (verb === "block" && note));
      const at = anew ? after.history.length - 1 : Number(questions.occurrence(after.id, tx) ?? askedAt(after));
      questions.raise(tx, questionAlert(after, at, itemStore));
    }
  });
}
