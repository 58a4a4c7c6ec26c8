import { milliseconds } from "../../api/client/duration.js";
import { oneOf, RigError } from "../../api/errors.js";
import { checkSize, LIMITS } from "../../api/limits.js";
import { type Address, checkId, checkNameLength, triple } from "../../api/names.js";
import { isoTime } from "../../api/rpc.js";
import { PRIORITIES, TIERS } from "../../api/vocabulary.js";
import { checkFiles, type StoredFile, sameFiles } from "../attachments/files.js";
import { checkChange, type StoredChange } from "../commits/change.js";
import { ITS_TURN } from "./item.js";
import { COPY_URGENCY, type ItemRow } from "./tables.js";

/** An item as it is asked for, by a caller or by a peer. */
export interface ItemDraft {
  id: string;
  source: Address;
  to: Address;
  body: string;
  summary?: string | undefined;
  priority?: string | undefined;
  tier?: string | undefined;
  tags: string[];
  files?: StoredFile[] | null | undefined;
  /** Its commit must be pinned on this host. */
  change?: StoredChange | null | undefined;
  chain?: string[];
  hops?: number | undefined;
  taskId?: string | undefined;
  resultSchema?: ItemRow["resultSchema"] | undefined;
  expiresAt?: string | undefined;
  after?: string[] | undefined;
  /** A time, or a duration from the item's creation. */
  notBefore?: string | undefined;
  quiet: boolean;
}

export function parseTime(what: string, text: string): number {
  // Date.parse also takes "1" and "01/02", and rolls February 30 over into March.
  const [, date] = /^(\d{4}-\d\d-\d\d)[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?$/i.exec(text) ?? [];
  const ms = Date.parse(text);
  if (date && !Number.isNaN(ms) && new Date(date).getUTCDate() === Number(date.slice(-2))) return ms;
  throw new RigError(
    "invalid_argument",
    `The ${what} "${text.slice(0, 40)}" is not a date with a time of day.`,
    "Write it as 2027-01-31T17:00Z.",
  );
}

function turnOf({ after = [], notBefore }: ItemDraft, now: number): ItemRow["turn"] {
  if (after.length === 0 && notBefore === undefined) return null;
  if (after.length > LIMITS.awaitedPerItem) {
    const message = `An item can come after at most ${LIMITS.awaitedPerItem} others.`;
    throw new RigError("limit_exceeded", message, "Have it wait for items that wait for the rest.");
  }
  const timeOf = (text: string): number =>
    /^\d{4}-/.test(text)
      ? parseTime("start", text)
      : now + milliseconds(text, "duration, nor a time such as 2027-01-31T17:00Z");
  return {
    after: [...new Set(after.map(checkId))].sort(),
    notBefore: notBefore === undefined ? null : timeOf(notBefore),
  };
}

/** Without those that the node adds. */
function ownTags(tags: string[]): string[] {
  return tags.filter((tag) => tag !== "cross-host" && !tag.startsWith("from-host:"));
}

/** Checks a draft and makes its row. A forwarded item is tagged by the host that it came from, as we know it. */
export function newItem(draft: ItemDraft, seq: number, now: number): ItemRow {
  const { source, to, body, summary = null } = draft;
  checkSize("body", body);
  checkSize("summary", draft.summary, LIMITS.summaryBytes);
  if (body.trim() === "")
    throw new RigError("invalid_argument", "The item has no body.", "Say what the work is with --body or --body-file.");
  const tags = ownTags(draft.tags);
  for (const tag of tags) checkNameLength("tag", tag);
  if (tags.length > LIMITS.tagsPerItem) {
    throw new RigError("limit_exceeded", `The item is over the limit of ${LIMITS.tagsPerItem} tags.`, "Use fewer.");
  }
  if (source.host !== to.host) tags.push("cross-host", `from-host:${source.host}`);
  const turn = turnOf(draft, now);
  const state = turn ? "blocked" : "pending";
  return {
    id: checkId(draft.id),
    seq,
    host: to.host,
    destination: to.seat,
    sourceSeat: source.seat,
    sourceHost: source.host,
    urgency: PRIORITIES.indexOf(oneOf("priority", draft.priority ?? "routine", PRIORITIES)),
    tier: draft.tier === undefined ? null : oneOf("tier", draft.tier, TIERS),
    tags,
    summary,
    body,
    files: checkFiles(draft.files),
    change: checkChange(draft.change),
    quiet: draft.quiet,
    chain: draft.chain?.map(checkId) ?? [],
    hops: draft.hops || null,
    taskId: draft.taskId === undefined ? null : checkId(draft.taskId),
    resultSchema: draft.resultSchema ?? null,
    expiresAt: draft.expiresAt === undefined ? null : parseTime("expiry", draft.expiresAt),
    turn,
    createdAt: now,
    follower: null,
    recordSeq: null,
    cancelRequestedAt: null,
    state,
    claimedBy: null,
    claimedAt: null,
    attempt: 0,
    holder: null,
    leaseMs: null,
    dueAt: null,
    blockedOn: turn && ITS_TURN,
    wakeAt: null,
    handedOffTo: null,
    successor: null,
    closureReason: null,
    closureTarget: null,
    result: null,
    answerFiles: null,
    answerChange: null,
    fetching: null,
    history: [{ ts: isoTime(now), verb: "create", state, actorSession: triple(source) }],
    size: body.length + (summary?.length ?? 0),
    updatedAt: now,
    closedAt: null,
  };
}

/** Whether a repeated id is a retry. Its times are left out, as a retry may compute them from a later moment. */
export function sameContent(a: ItemRow, b: ItemRow): boolean {
  const signature = ({ destination, sourceSeat, sourceHost, urgency, tier, tags, summary, chain }: ItemRow): string =>
    JSON.stringify([destination, sourceSeat, sourceHost, urgency % COPY_URGENCY, tier, ownTags(tags), summary, chain]);
  const sameTurn = a.turn?.after.join() === b.turn?.after.join();
  return (
    signature(a) === signature(b) &&
    (a.host === b.host || (a.follower ?? b.follower) !== null) &&
    sameTurn &&
    a.taskId === b.taskId &&
    a.body === b.body &&
    a.change?.commit === b.change?.commit &&
    sameFiles(a.files, b.files)
  );
}

export function idReuse(id: string): RigError {
  return new RigError(
    "qitem_id_reuse",
    `The id ${id} belongs to an item with other content.`,
    "Use a new --id, or none.",
  );
}
