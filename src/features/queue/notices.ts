import { notSentNotes } from "../../api/client/branches.js";
import { type Address, OPERATOR, splitTriple, triple } from "../../api/names.js";
import { isOpen } from "../../api/vocabulary.js";
import { sha256 } from "../../base/secrets.js";
import { itemRef, type StoredChange } from "../commits/change.js";
import type { Layouts } from "../layouts/layouts.js";
import { type Notice, preview } from "../messages/notices.js";
import { AFTER_RESTORE, isWaiting, LOST, lastTransition, OUTCOME_VERBS, ownerOf, REFUSED, sourceOf } from "./item.js";
import type { ItemRow } from "./tables.js";

export function summaryOf(item: ItemRow): string {
  return item.summary ?? preview(item.body);
}

/** Where the commits are, for whoever has just been given them. */
export function changeLines(id: string, change: StoredChange | null): string[] {
  if (!change) return [];
  const line = `Change: ${itemRef(id)} (${change.commit.slice(0, 12)}). \`rig diff ${id}\` shows it.`;
  return [line, ...notSentNotes(change)];
}

function withChange(body: string, id: string, change: StoredChange | null): string {
  return change ? [body, ...changeLines(id, change)].join("\n") : body;
}

/** The operator gets no nudge: the item itself shows in the inbox. */
export function nudgeFor(item: ItemRow): Notice[] {
  if (item.quiet || item.fetching || item.destination === OPERATOR) return [];
  const body = `Queue handoff: ${item.id} - check your queue. Summary: ${summaryOf(item)}`;
  return [
    {
      to: item.destination,
      from: sourceOf(item),
      body: withChange(body, item.id, item.change),
      files: item.files,
      merge: { topic: "nudge", subject: item.id },
      seq: item.seq,
    },
  ];
}

/** Whether the seat that made the item has since left the host where it did. */
function hasSourceMoved({ sourceSeat, sourceHost }: ItemRow, layouts: Layouts): boolean {
  const layout = layouts.of(sourceSeat);
  const host = layout?.moveOf(sourceSeat)?.host ?? sourceHost;
  return host !== sourceHost && layout?.hosts.includes(sourceHost) === true;
}

/** The notices of a change for the item's source and owner, if they are this host's to tell and did not make it. */
export function noticesFor(before: ItemRow, after: ItemRow, layouts: Layouts, noticeSender?: Address): Notice[] {
  const { self } = layouts;
  const { verb, actorSession = "", note } = lastTransition(after) ?? {};
  if (verb === "move") return [];
  if (verb === "receive" && before.fetching) return after.state === "pending" ? nudgeFor(after) : [];
  if (isWaiting(before) && after.state === "pending")
    return after.host === self ? nudgeFor(after).map((nudge) => ({ ...nudge, seq: undefined })) : [];
  // The most frequent change of all, and one that nobody is told of.
  if (verb === "claim") return [];
  const { seat, host = self } = splitTriple(actorSession);
  const from = noticeSender ?? { seat, host };
  const remark = note ? ` Note: ${note}` : "";
  const result = after.result === null ? "" : ` Result: ${preview(after.result)}`;
  const notices: Notice[] = [];
  const closing = isOpen(before.state) && !isOpen(after.state);

  const source = sourceOf(after);
  // The host that the source has left may be off, so the item's own tells it too, under the same id.
  const hasMoved = hasSourceMoved(after, layouts);
  const tellsSource = source.host === self || (hasMoved && after.host === self);
  const tellSource = (body: string): void => {
    const notice: Notice = {
      to: source.seat,
      from,
      body: withChange(body, after.id, after.answerChange),
      files: after.answerFiles,
    };
    if (hasMoved) notice.id = sha256(`${after.id} ${after.history.length}`).slice(0, 32);
    else notice.merge = { topic: "closed", subject: after.id };
    notices.push(notice);
  };
  if (
    closing &&
    tellsSource &&
    !(seat === source.seat && (hasMoved || host === source.host)) &&
    !after.quiet &&
    after.closureReason !== REFUSED &&
    after.closureReason !== LOST
  ) {
    const how = [after.closureReason, after.closureTarget].filter(Boolean).join(" ");
    tellSource(
      `Queue item ${after.id} is ${after.state}${how && ` (${how})`}. Summary: ${summaryOf(after)}${remark}${result}`,
    );
  }

  // Whoever first asked learns how the work ended, unless it was handed to them.
  const concluded = verb !== undefined && verb in OUTCOME_VERBS && verb !== lastTransition(before)?.verb;
  const cameBack = after.handedOffTo === (after.host === self ? source.seat : triple(source));
  if (concluded && !closing && !cameBack && after.chain.length === 0 && tellsSource && !after.quiet) {
    const how = verb === OUTCOME_VERBS.answered ? "is done" : "has ended with no answer";
    tellSource(`Queue item ${after.id}, which was handed off, ${how}. Summary: ${summaryOf(after)}${remark}${result}`);
  }

  const owner = ownerOf(before);
  if (owner.host !== self || triple(owner) === actorSession || owner.seat === OPERATOR) return notices;
  if (before.blockedOn === AFTER_RESTORE && isOpen(after.state)) return notices;
  if (verb === "resolve" || verb === "unblock" || verb === "return") {
    const what = verb === "return" ? "is yours again" : "is no longer blocked";
    notices.push({ to: owner.seat, from, body: `Queue item ${after.id} ${what} - check your queue.${remark}` });
  } else if (verb === "wake") {
    const body = `It is time to look at queue item ${after.id} again. It is still blocked on ${after.blockedOn}.`;
    notices.push({ to: owner.seat, from, body });
  } else if (closing && before.claimedBy !== null && !after.quiet) {
    notices.push({
      to: owner.seat,
      from,
      body: `Queue item ${after.id} is now ${after.state} - stop work on it.${remark}`,
    });
  } else if (!isOpen(before.state) && isOpen(after.state)) {
    notices.push(...nudgeFor(after).map((nudge) => ({ ...nudge, seq: undefined })));
  }
  return notices;
}
