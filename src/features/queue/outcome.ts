import { NODE_SENDER, triple } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import { isOpen } from "../../api/vocabulary.js";
import { indexBy } from "../../base/collections.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { isAnswered, isPassedOn, isUnsettled, lastTransition, loadItems, OUTCOME_VERBS, ownerOf } from "./item.js";
import type { ItemChange, ItemStore } from "./item-store.js";
import type { ItemRow } from "./tables.js";

/** Whether a task's item has closed, and so has every successor. */
export function hasOutcome(item: ItemRow): boolean {
  return item.taskId !== null && !isUnsettled(item);
}

/** Why an item that has an outcome has no answer. */
export function whyUnanswered(item: ItemRow): string {
  const { verb, note } = lastTransition(item) ?? {};
  if (verb === OUTCOME_VERBS.unanswered && note) return note;
  const how = [item.closureReason, item.closureTarget].filter(Boolean).join(" ");
  return `${item.id} for ${triple(ownerOf(item))} is ${item.state}${how && ` (${how})`}.${note ? ` ${note}` : ""}`;
}

function howAnswered(item: ItemRow): string {
  const { verb, note } = lastTransition(item) ?? {};
  return verb === OUTCOME_VERBS.answered && note ? note : `${item.id} is done.${note ? ` ${note}` : ""}`;
}

/**
 * Writes the outcome of a successor into the item that was handed off to make it. Each host along a chain of handoffs
 * does this and reports as usual, so the outcome reaches the first item's source, also through hosts it is not linked to.
 */
export async function passOutcomesBack(tx: Transaction, itemStore: ItemStore, changes: ItemChange[]): Promise<void> {
  const ended = changes.flatMap(({ after }) =>
    after.chain.length > 0 && !isOpen(after.state) && !isPassedOn(after) ? after : [],
  );
  if (ended.length === 0) return;
  const predecessors = await loadItems(
    tx.db,
    ended.flatMap(({ chain }) => chain.slice(-1)),
  );
  const endedById = indexBy(ended, ({ id }) => id);
  const passed = [...predecessors.values()].flatMap((before): ItemChange[] => {
    const successor = endedById.get(before.successor ?? "");
    if (!successor || !isPassedOn(before)) return [];
    const answered = isAnswered(successor);
    const result = answered ? successor.result : null;
    const step = {
      ts: isoTime(tx.now),
      verb: answered ? OUTCOME_VERBS.answered : OUTCOME_VERBS.unanswered,
      state: before.state,
      actorSession: triple({ seat: NODE_SENDER, host: itemStore.self }),
      note: answered ? howAnswered(successor) : whyUnanswered(successor),
    };
    const size = before.size + (result?.length ?? 0);
    const history = [...before.history, step];
    return [
      {
        before,
        after: {
          ...before,
          result,
          answerFiles: answered ? successor.answerFiles : null,
          answerChange: answered ? successor.answerChange : null,
          size,
          history,
          updatedAt: tx.now,
          closedAt: tx.now,
        },
      },
    ];
  });
  await itemStore.record(tx, passed);
}
