import type { Readable } from "node:stream";
import { shortCommit } from "../../api/client/merges.js";
import { attempt, type ErrorCode, RigError } from "../../api/errors.js";
import type { Merge } from "../../api/gen/rigmesh/v1/merges.js";
import { mintItemId } from "../../api/ids.js";
import { type Address, NODE_SENDER, OPERATOR, parseSeat, splitTriple, triple } from "../../api/names.js";
import { isOpen } from "../../api/vocabulary.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { isSafeName, type StoredFile, safeName } from "../attachments/files.js";
import type { StoredChange } from "../commits/change.js";
import { changeBetween } from "../commits/take.js";
import { preview } from "../messages/notices.js";
import { type ItemDraft, newItem } from "../queue/new-item.js";
import { whyUnanswered } from "../queue/outcome.js";
import { loadMerge } from "./merge-store.js";
import type { Merges } from "./merges.js";

export const RETURNED_TAG = "merge-returned";
/** An author that fails this often, with nothing landing between, would go on all night. */
const RETURNS_IN_A_ROW = 10;
export const HISTORY_READ = 200;

/** Why a change does not land. */
export interface Refusal {
  error: ErrorCode;
  reason: string;
  advice: string;
  /** What it was merged onto, which its author gets as the item's change. */
  tip?: string | undefined;
  files?: Array<[name: string, content: Readable]>;
  /** Who gets it, if not the author. */
  to?: string;
}

interface Enclosed {
  files?: StoredFile[];
  change?: StoredChange | undefined;
}

export async function storeFiles(merges: Merges, given: Refusal["files"] = []): Promise<StoredFile[]> {
  const store = merges.parts.itemStore.attachments.files;
  const files: StoredFile[] = [];
  for (const [path, content] of given) {
    await store.checkRoom(1);
    const name = isSafeName(safeName(path)) ? safeName(path) : `file-${files.length + 1}`;
    const file = { name, ...(await store.add(content, Number.POSITIVE_INFINITY)) };
    await store.name(file);
    files.push(file);
  }
  return files;
}

/** Makes an item of the node's for `to` or, if that cannot take it, for this host's operator. */
export async function giveItem(
  tx: Transaction,
  { self, parts: { itemStore } }: Merges,
  to: Address | undefined,
  draftFor: (to: Address) => Omit<ItemDraft, "id" | "source" | "to" | "quiet">,
): Promise<{ id: string; to: Address }> {
  const source = { seat: NODE_SENDER, host: self };
  const itemFor = (to: Address) => {
    const item = newItem({ id: mintItemId(), source, to, quiet: false, ...draftFor(to) }, tx.seq(), tx.now);
    itemStore.checkDestination(item);
    return item;
  };
  const wanted = to && attempt(() => itemFor(to));
  const after = !wanted || wanted instanceof RigError ? itemFor({ seat: OPERATOR, host: self }) : wanted;
  await itemStore.record(tx, [{ before: undefined, after }]);
  return { id: after.id, to: { seat: after.destination, host: after.host } };
}

async function keepsFailing(tx: Transaction, merges: Merges, { rig, author }: Merge): Promise<boolean> {
  const ended = await merges.entries.latestEnded(rig, HISTORY_READ, tx.db);
  const own = ended.filter(({ entry }) => entry.author === author).slice(0, RETURNS_IN_A_ROW);
  return own.length === RETURNS_IN_A_ROW && own.every(({ entry }) => entry.state === "returned");
}

function bodyOf(
  { id, rig, commit, title, item, into, author, submitter }: Merge,
  refusal: Refusal,
  hasTip: boolean,
): string {
  const about = [title && `"${title}"`, `by ${author}`, item && `for ${item}`].filter(Boolean).join(" ");
  const catchUp = `This item's change is the present tip of ${into}, and is in your repository already: run \`git merge ${refusal.tip}\` on your branch, put it right, and commit. `;
  const { seat } = splitTriple(author);
  const again =
    seat === OPERATOR || parseSeat(seat).rig === rig || submitter === author
      ? "Submit it again with rig_merge, or `rig merge`, and then close this item."
      : `Hand this item off to ${submitter} with your branch, to be submitted again.`;
  return [
    `The change ${commit} (${about}) did not land (${id}).`,
    `${refusal.reason} ${refusal.advice}`,
    `${hasTip ? catchUp : ""}${again} If you cannot, set it to failed and say why.`,
  ].join("\n\n");
}

/** Ends an entry in `tx`, with an item for its author. It does nothing to one that has ended. */
export async function stageReturn(
  tx: Transaction,
  merges: Merges,
  id: string,
  given: Refusal,
  { files, change }: Enclosed = {},
): Promise<void> {
  const row = await loadMerge(tx.db, id);
  if (!row || row.finishedAt !== null) return;
  const { entry } = row;
  const advice = `${given.advice} The last ${RETURNS_IN_A_ROW} changes of this author went back too, so this one goes to a person.`;
  const refusal = !given.to && (await keepsFailing(tx, merges, entry)) ? { ...given, advice, to: OPERATOR } : given;
  const { error, reason, to = entry.author } = refusal;
  const { id: nextItem } = await giveItem(tx, merges, merges.entries.locate(to), () => ({
    summary: preview(`${shortCommit(entry.commit)} did not land. ${reason}`),
    body: bodyOf(entry, refusal, change !== undefined),
    tags: [RETURNED_TAG],
    priority: "urgent",
    files,
    change,
  }));
  await merges.entries.update(tx, id, { state: "returned", error, reason, nextItem });
}

export async function sendBack(merges: Merges, id: string, refusal: Refusal): Promise<undefined> {
  const { self, commits, entries, parts } = merges;
  const entry = entries.open.get(id)?.entry;
  if (!entry) return;
  const files = await storeFiles(merges, refusal.files);
  let change: StoredChange | undefined;
  if (refusal.tip) {
    const git = merges.git(entry.rig).inert();
    await commits.pin(git.folder, refusal.tip);
    const gained = await changeBetween(git, await git.ask("merge-base", refusal.tip, entry.commit), refusal.tip);
    change = { ...gained, branch: entry.into, author: triple({ seat: NODE_SENDER, host: self }) };
  }
  await parts.engine.write((tx) => stageReturn(tx, merges, id, refusal, { files, change }));
}

/** The node is the source of a change that went back, so the operator is told if its author gives up or has gone. */
export function watchReturnedItems({ self, parts: { itemStore } }: Merges): void {
  itemStore.onChange.push((tx, changes) => {
    const dropped = changes.filter(
      ({ before, after }) =>
        after.sourceSeat === NODE_SENDER &&
        after.sourceHost === self &&
        after.tags.includes(RETURNED_TAG) &&
        after.destination !== OPERATOR &&
        isOpen(before?.state ?? "pending") &&
        ["failed", "denied"].includes(after.state),
    );
    if (dropped.length === 0) return undefined;
    const notices = dropped.map(({ after }) => ({
      to: OPERATOR,
      body: `Nobody is working on a change that did not land: ${whyUnanswered(after)}\n\n${after.body}`,
      files: after.files,
    }));
    return itemStore.messages.notify(tx, notices);
  });
}
