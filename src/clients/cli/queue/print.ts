import type { Command } from "@commander-js/extra-typings";
import { visible } from "../../../base/visible.js";
import type { QueueItem } from "../../core/queue.js";
import { age, fields, note, output, paintState, table, wantsJson } from "../output.js";
import { verb } from "../verb.js";

export function printQueue(options: { json?: boolean | undefined }, value: unknown, text: () => string): void {
  output({ json: wantsJson(options) }, value, text);
}

export function itemVerb(queue: Command, name: string, description: string, examples: string[]) {
  return verb(queue, name, description, examples).argument("<id>", "the item's id");
}

export function describeItem(item: QueueItem): string {
  const details = fields({
    Item: item.qitemId,
    State: [item.state, item.closureReason, item.closureTarget].filter(Boolean).join(" · "),
    From: item.sourceSession,
    To: `${item.destinationSession} on ${item.host}`,
    Priority: [item.priority, item.tier && `${item.tier} tier`].filter(Boolean).join(" · "),
    Tags: item.tags.join(", "),
    Task: item.taskId,
    Summary: item.summary,
    "Blocked on": item.blockedOn,
    "Handed off from": item.handedOffFrom,
    Claimed: item.claimedAt && `${item.claimedAt} by ${item.claimedBy} (attempt ${item.attempt})`,
    Due: item.closureRequiredAt,
    Expires: item.expiresAt,
    "Result schema": JSON.stringify(item.resultSchema),
    Result: item.result === undefined ? undefined : JSON.stringify(item.result),
  });
  return `${details}\n\n${visible(item.body)}`;
}

export function printItem(options: { json?: boolean | undefined }, item: QueueItem): void {
  printQueue(options, item, () => describeItem(item));
}

export function printItems(options: { json?: boolean | undefined }, items: QueueItem[], empty: string): void {
  printQueue(options, items, () =>
    table(
      items,
      [
        ["ID", (item) => item.qitemId],
        ["STATE", (item) => item.state, paintState],
        ["PRIORITY", (item) => item.priority],
        ["TO", (item) => item.destinationSession],
        ["HOST", (item) => item.host],
        ["AGE", (item) => age(item.tsCreated)],
        ["SUMMARY", (item) => item.summary ?? item.body.slice(0, 200)],
      ],
      empty,
    ),
  );
}

export function noteQueued(host: string): void {
  note(`queued: ${host} has not answered yet. It gets this when it does; \`rig outbox\` shows what waits.`);
}
