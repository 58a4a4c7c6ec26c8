import { Readable } from "node:stream";
import { shortCommit } from "../../api/client/merges.js";
import { attempt, RigError } from "../../api/errors.js";
import type { Merge } from "../../api/gen/rigmesh/v1/merges.js";
import { MIB } from "../../api/limits.js";
import { type Address, NODE_SENDER, OPERATOR, sameAddress, splitTriple, triple } from "../../api/names.js";
import { stepFailure } from "../../api/runs.js";
import { targetOf } from "../../api/targets.js";
import { field, parseJson } from "../../base/json.js";
import { emptyTree } from "../../platform/git/work.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { StoredFile } from "../attachments/files.js";
import type { StoredChange } from "../commits/change.js";
import { changeBetween } from "../commits/take.js";
import { preview } from "../messages/notices.js";
import { cancelWork } from "../queue/cancel.js";
import { findItem } from "../queue/find.js";
import { isAnswered, LOST, REFUSED, successorOf } from "../queue/item.js";
import { hasOutcome, whyUnanswered } from "../queue/outcome.js";
import { APPROVAL_TAG, isApproval } from "../queue/questions.js";
import type { ItemRow } from "../queue/tables.js";
import type { WaitAction } from "../runs/action.js";
import { missingBranch } from "../seats/worktrees/merge-branch.js";
import { loadMerge } from "./merge-store.js";
import type { Merges } from "./merges.js";
import { mergeIdOf } from "./run.js";
import { giveItem, stageReturn, storeFiles } from "./send-back.js";

/** What the inbox shows a person. The rest is in the attachment. */
const SHOWN_DIFF_CHARACTERS = 16_000;
const DIFF_BYTES = 32 * MIB;

/** Before the item's id in the step's handle, or the `agent` action would take the step for its own. */
const HANDLE = "approval ";

const YES = ["yes", true];
/** A bare `done` must not pass for either answer. */
const VERDICT = { enum: [...YES, "no", false] };
const ANSWER = { anyOf: [VERDICT, { type: "object", properties: { approved: VERDICT }, required: ["approved"] }] };

/** What an approver is shown. */
export interface ApprovalRequest {
  change: StoredChange;
  files: StoredFile[];
  stat: string;
  diff: string;
}

/** Nothing if the branch has the commit already. */
export async function draftApproval(merges: Merges, entry: Merge): Promise<ApprovalRequest | undefined> {
  const { rig, into, commit, branch, author } = entry;
  const git = merges.git(rig).inert();
  const [base] = await Promise.all([
    git.ask("merge-base", `refs/heads/${into}`, commit),
    merges.commits.pin(git.folder, commit),
  ]);
  if (base === commit) return undefined;
  if (!base && !(await git.commit(`refs/heads/${into}`))) throw missingBranch(into, git.folder);
  const compare = ["diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv", base ?? (await emptyTree(git)), commit];
  const [change, stat, patch] = await Promise.all([
    changeBetween(git, base, commit),
    git.run(...compare, "--stat=100,70,40"),
    git
      .with({ maxBytes: DIFF_BYTES })
      .attemptForBytes(...compare, "-p")
      .catch(() => undefined),
  ]);
  const whole = patch?.code === 0 ? patch.stdout : undefined;
  const isLong = !whole || whole.length > SHOWN_DIFF_CHARACTERS;
  const shown = whole?.subarray(0, SHOWN_DIFF_CHARACTERS).toString() ?? "";
  return {
    change: { ...change, branch, author },
    files: await storeFiles(merges, whole && isLong ? [["change.diff", Readable.from([whole])]] : []),
    stat,
    diff: isLong ? `${shown}\n… The diff goes on: \`rig diff\` with this item's id shows all of it.` : shown,
  };
}

function bodyFor(
  { commit, title, author, into, item }: Merge,
  { change, stat, diff }: ApprovalRequest,
  to: Address,
): string {
  const question = `May ${shortCommit(commit)} of ${author}${item ? `, for ${item},` : ""} land on ${into}?\n${title}`;
  if (to.seat === OPERATOR) return [question, stat, diff].join("\n\n");
  const how = `This item's change is that commit, and it is in your repository: \`git diff ${change.base ?? ""} ${commit}\` shows it, as does \`rig diff\` with this item's id. End the item with rig_queue_done and the result "yes" or "no". With "no", say in the note what must change: it goes to the author.`;
  return [question, stat, how].join("\n\n");
}

/** A seat is the same on whichever host it is. Operators are told apart by theirs. */
function isAuthor(merges: Merges, { author }: Merge, who: Address): boolean {
  const known = merges.entries.locate(author);
  return sameAddress(known, who) || sameAddress(known, merges.entries.locate(triple(who)));
}

/** Who is asked. Nobody, if that could only be the author. */
function approverOf(merges: Merges, entry: Merge): Address | undefined {
  const { mesh, layouts, self, parts } = merges;
  const located = attempt(() => mesh.locate(targetOf(entry.approver ?? OPERATOR), "allowed"));
  const named = located instanceof RigError ? [] : [located];
  const replicas = named.flatMap(({ seat: pool, host }) => {
    const spread = layouts.of(pool)?.replicas(pool);
    const local = host === self ? parts.itemStore.seats.replicas(pool).map(({ name }) => ({ name, host })) : [];
    return (spread ?? local).map(({ name, host }) => ({ seat: name, host }));
  });
  // The author could take an item of its own pool, so the one that has least to do is named.
  const load = ({ seat }: Address): number =>
    parts.itemStore.counts.count("pending", seat) + parts.itemStore.counts.count("in-progress", seat);
  const isOwnPool = replicas.some((each) => isAuthor(merges, entry, each));
  const candidates = isOwnPool ? replicas.sort((a, b) => load(a) - load(b)) : named;
  return [...candidates, { seat: OPERATOR, host: self }].find((each) => !isAuthor(merges, entry, each));
}

/** Who gave the answer, after any handoffs that this host has heard of, and their note. */
async function answerOf(tx: Transaction, item: ItemRow): Promise<{ by: Address; note: string | undefined }> {
  const next = successorOf(item);
  const successor = next && (await findItem(tx.db, next));
  if (successor) return answerOf(tx, successor);
  const step = item.history.findLast(({ verb }) => verb !== "answered");
  const { seat, host = item.host } = splitTriple(item.handedOffTo ?? step?.actorSession ?? NODE_SENDER);
  return { by: { seat, host }, note: step?.note };
}

async function finishApproval(tx: Transaction, merges: Merges, item: ItemRow): Promise<void> {
  const wait = await merges.parts.engine.waitingOn(tx, HANDLE + item.id);
  const row = wait && (await loadMerge(tx.db, mergeIdOf({ id: item.taskId ?? "" })));
  if (!wait || !row) return;
  const { id, entry } = row;
  const { by, note } = await answerOf(tx, item);
  const result = isAnswered(item) ? parseJson(item.result ?? "null") : undefined;
  const isYes = YES.some((yes) => yes === result || yes === field(result, "approved"));
  if (isYes && !isAuthor(merges, entry, by)) {
    await merges.entries.update(tx, id, { state: "queued", approvedBy: triple(by), nextItem: undefined });
    return wait.finish(wait.accept({ approvedBy: triple(by) }));
  }
  const saidNo = !isYes && (isAnswered(item) || item.state === "denied");
  const hasGone = item.closureReason === REFUSED || item.closureReason === LOST || item.state === "failed";
  if ((isYes || (hasGone && !saidNo)) && splitTriple(entry.approver ?? OPERATOR).seat !== OPERATOR) {
    await merges.entries.update(tx, id, { approver: OPERATOR });
    return wait.finish(stepFailure(isYes ? "Its own author answered." : whyUnanswered(item), "A person is asked."));
  }
  const why = [note, field(result, "reason")].filter((each) => typeof each === "string").join(" ");
  const unanswered = isYes ? "Its own author answered." : whyUnanswered(item);
  const reason = saidNo
    ? `${triple(by)} did not approve it. ${preview(why)}`.trim()
    : `It was not approved: ${preview(unanswered)}`;
  const advice = preview(why) === why ? "" : `In full:\n${why}`;
  await stageReturn(tx, merges, id, { error: "merge_declined", reason, advice });
  await wait.finish(new RigError("merge_declined", reason, "Its author has an item.", { final: true }));
}

function isApprovalRequest(input: unknown): input is ApprovalRequest {
  return field(input, "change") !== undefined;
}

/** A step that is an item for the approver, and ends in the commit that closes it. */
export function approvalAction(merges: Merges): WaitAction {
  const { self, entries, parts } = merges;
  parts.itemStore.onChange.push(async (tx, changes) => {
    for (const { after } of changes) {
      const isOurs = after.sourceSeat === NODE_SENDER && after.sourceHost === self && isApproval(after);
      if (isOurs && hasOutcome(after)) await finishApproval(tx, merges, after);
    }
  });

  return {
    takesInput: true,
    async begin(tx, { run, input }) {
      const row = await loadMerge(tx.db, mergeIdOf(run));
      if (!row || row.finishedAt !== null || !isApprovalRequest(input))
        throw stepFailure("This merge has ended.", "Submit the change again with `rig merge`.", { final: true });
      const { id, entry } = row;
      const to = approverOf(merges, entry);
      const reason = "Nobody but its author could approve it.";
      if (!to) {
        await stageReturn(tx, merges, id, { error: "merge_declined", reason, advice: "Have a seat submit it." });
        throw stepFailure(reason, "Have a seat submit it.", { final: true });
      }
      const item = await giveItem(tx, merges, to, (actual) => ({
        summary: preview(`Approve ${shortCommit(entry.commit)} for ${entry.into}? ${entry.title}`),
        body: bodyFor(entry, input, actual),
        tags: [APPROVAL_TAG],
        priority: "urgent",
        taskId: run.id,
        resultSchema: ANSWER,
        change: input.change,
        files: input.files,
      }));
      await entries.update(tx, id, { state: "approving", approver: triple(item.to), nextItem: item.id });
      return HANDLE + item.id;
    },
    abandon: (tx, handle, reason) => cancelWork(tx, parts.itemStore, handle.slice(HANDLE.length), reason),
  };
}
