import { RigError } from "../../api/errors.js";
import { OPERATOR } from "../../api/names.js";
import { isOpen } from "../../api/vocabulary.js";
import type { Database } from "../../platform/store/database.js";
import { preview } from "../messages/notices.js";
import { isAnswered, isPassedOn, isWaiting, loadItems } from "./item.js";
import { whyUnanswered } from "./outcome.js";
import type { ItemRow } from "./tables.js";

export function namesAnItem(blocker: string): boolean {
  return blocker !== OPERATOR && !/^external:./s.test(blocker);
}

/** Whether the work is over, also with whomever it was handed off to. */
export function isOver(item: ItemRow): boolean {
  return !isOpen(item.state) && !isPassedOn(item);
}

/** Why an item that is over does not let those after it go on, or null if it does. */
export function failureOf(item: ItemRow): string | null {
  return isAnswered(item) ? null : preview(whyUnanswered(item));
}

function awaitedBy(item: ItemRow): string[] {
  if (isWaiting(item)) return item.turn?.after ?? [];
  return item.blockedOn !== null && namesAnItem(item.blockedOn) ? [item.blockedOn] : [];
}

/** Refuses to let `id` wait for items that wait for it, by a block or by their turn. `current` overrides the table. */
export async function checkNoCycle(
  db: Database,
  id: string,
  awaited: string[],
  current: Map<string, ItemRow>,
): Promise<void> {
  const seen = new Set(awaited);
  for (let ids = awaited; ids.length > 0; ) {
    if (seen.has(id)) {
      const message = `${id} would end up waiting for itself, in a cycle.`;
      throw new RigError("invalid_transition", message, "Have it wait for another item, or unblock one of them first.");
    }
    const stored = await loadItems(db, ids);
    const rows = ids.flatMap((each) => current.get(each) ?? stored.get(each) ?? []);
    ids = [...new Set(rows.flatMap(awaitedBy))].filter((next) => !seen.has(next));
    for (const next of ids) seen.add(next);
  }
}

/** A new item may wait only for items that this host knows, and that can still be done. */
export function checkAwaited({ turn }: ItemRow, find: (id: string) => ItemRow | undefined): void {
  for (const id of turn?.after ?? []) {
    const item = find(id);
    const hint = "Give the ids of items that this host has, or has sent. Create those first.";
    if (!item) throw new RigError("qitem_not_found", `There is no item ${id} to wait for.`, hint);
    const failure = isOver(item) && failureOf(item);
    if (failure)
      throw new RigError("qitem_already_terminal", `Its turn would never come: ${failure}`, "Leave that one out.");
  }
}
