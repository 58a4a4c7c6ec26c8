import type { Item, ItemSnapshot, ItemUpdate } from "../../api/gen/rigmesh/v1/queue.js";
import { toItem } from "./item.js";
import type { ItemRow } from "./tables.js";

/** The item without those fields that never change and can be large. */
function changingFields(row: ItemRow): Item {
  const fixed = { body: "", summary: null, tags: [], chain: [], turn: null, resultSchema: null };
  return toItem({ ...row, ...fixed });
}

function answerOf({ answerFiles, answerChange }: ItemRow): Pick<ItemUpdate, "answerFiles" | "answerChange"> {
  return { answerFiles: answerFiles ?? [], answerChange: answerChange ? { ref: "", ...answerChange } : undefined };
}

/** What has happened to the item since the step at `index`. Its size does not depend on the steps before. */
export function toUpdate(row: ItemRow, index: number): ItemUpdate {
  const steps = row.history.slice(index).map((step, at) => (at === 0 ? { ...step, note: undefined } : step));
  return { item: changingFields(row), steps, index, ...answerOf(row) };
}

export function toSnapshot(row: ItemRow, { rewind = false, whole = false } = {}): ItemSnapshot {
  const item = whole ? toItem(row) : changingFields(row);
  return { item, transitions: row.history, rewind, whole, noNudge: row.quiet, ...answerOf(row) };
}
