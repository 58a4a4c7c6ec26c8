import { stringifyJson } from "../../base/json.js";
import { visible } from "../../base/visible.js";
import { parseStored } from "../data.js";
import type { Item } from "../gen/rigmesh/v1/queue.js";
import type { Printer } from "../printer.js";

const PREVIEW_LENGTH = 200;

export type QueueItem = Omit<Item, "resultJson" | "resultSchemaJson"> & { result: unknown; resultSchema: unknown };

export function itemFrom(item: Item | undefined): QueueItem {
  if (!item) throw new Error("the node answered without an item");
  const parsed = (json: string | undefined): unknown => (json === undefined ? undefined : parseStored(json));
  // Written out: with a rest pattern V8 makes a hash table of each item, which takes several times the time and memory.
  return {
    qitemId: item.qitemId,
    tsCreated: item.tsCreated,
    tsUpdated: item.tsUpdated,
    sourceSession: item.sourceSession,
    destinationSession: item.destinationSession,
    state: item.state,
    priority: item.priority,
    tier: item.tier,
    tags: item.tags,
    summary: item.summary,
    body: item.body,
    blockedOn: item.blockedOn,
    handedOffTo: item.handedOffTo,
    handedOffFrom: item.handedOffFrom,
    chainOfRecord: item.chainOfRecord,
    closureReason: item.closureReason,
    closureTarget: item.closureTarget,
    closureRequiredAt: item.closureRequiredAt,
    claimedAt: item.claimedAt,
    expiresAt: item.expiresAt,
    host: item.host,
    claimedBy: item.claimedBy,
    attempt: item.attempt,
    taskId: item.taskId,
    progress: item.progress,
    attachments: item.attachments,
    after: item.after,
    notBefore: item.notBefore,
    wakeAt: item.wakeAt,
    change: item.change,
    result: parsed(item.resultJson),
    resultSchema: parsed(item.resultSchemaJson),
  } satisfies Record<keyof QueueItem, unknown>;
}

function titleOf(item: QueueItem): string {
  return item.summary ?? item.body.slice(0, PREVIEW_LENGTH);
}

/** Enough to tell items apart. An agent pays for every word, and has just written or read the rest. */
export function brief(item: QueueItem): object {
  const { qitemId, state, priority, sourceSession, destinationSession, host, blockedOn, attempt } = item;
  return {
    qitemId,
    state,
    priority,
    sourceSession,
    destinationSession,
    host,
    blockedOn,
    attempt,
    summary: titleOf(item),
    notSent: item.change?.notSent.length ? item.change.notSent : undefined,
  };
}

export function itemText(item: QueueItem, { fields }: Printer): string {
  const { change } = item;
  const until = item.progress?.until && `until ${item.progress.until}`;
  const details = fields({
    Item: item.qitemId,
    State: [item.state, item.closureReason, item.closureTarget].filter(Boolean).join(" · "),
    Progress: item.progress && [item.progress.state, item.progress.reason, until].filter(Boolean).join(" · "),
    From: item.sourceSession,
    To: `${item.destinationSession} on ${item.host}`,
    Priority: [item.priority, item.tier && `${item.tier} tier`].filter(Boolean).join(" · "),
    Tags: item.tags.join(", "),
    Task: item.taskId,
    Summary: item.summary,
    Change:
      change && `${change.ref} · ${[change.base, change.commit].flatMap((id) => id?.slice(0, 12) ?? []).join("..")}`,
    Repository: change?.repository,
    "Not sent": change?.notSent.join(", "),
    "Blocked on": item.blockedOn,
    After: item.after.join(", "),
    "Not before": item.notBefore,
    Wakes: item.wakeAt,
    "Handed off from": item.handedOffFrom,
    Claimed: item.claimedAt && `${item.claimedAt} by ${item.claimedBy} (attempt ${item.attempt})`,
    Due: item.closureRequiredAt,
    Expires: item.expiresAt,
    "Result schema": stringifyJson(item.resultSchema),
    Result: stringifyJson(item.result),
  });
  const attached = item.attachments.map(({ path }) => `\nAttached: ${visible(path)}`).join("");
  return `${details}\n\n${visible(item.body)}${attached && `\n${attached}`}`;
}

export function itemTable(items: QueueItem[], { table, paintState, age }: Printer, empty: string): string {
  return table(
    items,
    [
      ["ID", (item) => item.qitemId],
      ["STATE", (item) => item.state, paintState],
      ["PRIORITY", (item) => item.priority],
      ["TO", (item) => item.destinationSession],
      ["HOST", (item) => item.host],
      ["AGE", (item) => age(item.tsCreated)],
      ["SUMMARY", titleOf],
    ],
    empty,
  );
}

export function queuedNotes(queued: boolean, { host }: QueueItem): string[] {
  if (!queued) return [];
  return [`queued: ${host} has not answered yet. It gets this when it does; \`rig outbox\` shows what waits.`];
}
