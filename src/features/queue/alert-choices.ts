import { RigError } from "../../api/errors.js";
import { ChangeItemRequest, HandoffRequest } from "../../api/gen/rigmesh/v1/queue.js";
import { mintItemId } from "../../api/ids.js";
import { targetOf } from "../../api/targets.js";
import type { Alerts } from "../alerts/alerts.js";
import { type Answer, choice } from "../alerts/definition.js";
import { changeFrom, changeItems } from "./change.js";
import { handoff } from "./handoff.js";
import type { ItemStore } from "./item-store.js";

/** How long `reassign` waits to hear that another host has taken the item. */
const HANDOFF_WAIT_MS = 2000;

export const REASSIGN = choice("reassign", "Reassign to a seat", true);
export const CANCEL = choice("cancel", "Cancel it");

/** Changes the alert's item, in a commit that finds the alert still open. */
export function changeAsAnswer(
  alerts: Alerts,
  itemStore: ItemStore,
  { alert: { subject: id }, caller, record }: Answer,
  request: Partial<ChangeItemRequest>,
): Promise<void> {
  const change = changeFrom(ChangeItemRequest.fromPartial({ id, ...request }));
  return alerts.store.write(async (tx) => {
    record(tx);
    const [changed] = await changeItems(tx, itemStore, [{ id, change, caller }]);
    if (changed instanceof RigError) throw changed;
  });
}

export async function reassignOrCancel(alerts: Alerts, itemStore: ItemStore, answer: Answer): Promise<void> {
  const { alert, choice, text, caller } = answer;
  if (choice === CANCEL.id)
    return changeAsAnswer(alerts, itemStore, answer, { verb: "update", state: "canceled", note: text });
  const to = targetOf(text?.trim() ?? "");
  const request = { id: alert.subject, successorId: mintItemId(), to, waitMs: HANDOFF_WAIT_MS };
  await handoff(alerts.store, itemStore, HandoffRequest.fromPartial(request), caller);
}
