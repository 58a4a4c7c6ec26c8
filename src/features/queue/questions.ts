import type { Caller } from "../../api/caller.js";
import { RigError } from "../../api/errors.js";
import { NODE_SENDER, OPERATOR, sameAddress } from "../../api/names.js";
import { isOpen } from "../../api/vocabulary.js";
import { isAnswered, ownerOf } from "./item.js";
import type { ItemRow } from "./tables.js";
import type { Change } from "./transitions.js";

export const APPROVAL_TAG = "approval";

/** Whether the node asks with it for a "yes" or a "no". */
export function isApproval({ sourceSeat, tags }: Pick<ItemRow, "sourceSeat" | "tags">): boolean {
  return sourceSeat === NODE_SENDER && tags.includes(APPROVAL_TAG);
}

/** Whether the item waits for a person: it is blocked on the operator, or else is the operator's own. */
export function isQuestion({ state, blockedOn, destination, fetching }: ItemRow): boolean {
  return state === "blocked" ? blockedOn === OPERATOR : destination === OPERATOR && isOpen(state) && !fetching;
}

/** Refuses a change that would let work go on as if a question had been answered, when it was not. */
export function checkAnswered(before: ItemRow, after: ItemRow, { verb, note }: Change, actor: Caller): void {
  const asks = isQuestion(before) || before.destination === OPERATOR;
  if (!asks || actor.seat === NODE_SENDER) return;
  const { id } = before;
  const noted = Boolean(note?.trim());
  if (isAnswered(after)) {
    // A step takes the result alone, while a seat is also told the note.
    if ((after.result ?? "null").trim() !== "null" || (noted && after.taskId === null)) return;
    throw new RigError(
      "answer_required",
      `${id} is a question to a person, so it cannot be done with no answer.`,
      `Give the answer as its result (\`rig queue done ${id} --result JSON\`), or cancel it.`,
    );
  }
  if (before.blockedOn !== OPERATOR || after.state === "blocked" || !isOpen(after.state)) return;
  // Its owner may take the question back, by claiming the item again.
  if (verb !== "resolve" && !actor.operator && sameAddress(actor, ownerOf(before))) return;
  if (!actor.operator) {
    throw new RigError(
      "unauthorized",
      `${id} waits for a person's decision, which a seat cannot give.`,
      "Wait for it, or take the question back by claiming the item.",
    );
  }
  if (noted) return;
  throw new RigError(
    "answer_required",
    `${id} waits for your decision.`,
    `Give it with \`rig queue resolve ${id} --decision "..."\`.`,
  );
}
