import { type ErrorCode, RigError } from "../../api/errors.js";
import { KeyedMutex } from "../../base/mutex.js";
import { preview } from "../messages/notices.js";
import type { Attempt } from "../runs/action.js";
import { type ApprovalRequest, draftApproval } from "./approval.js";
import type { Merges } from "./merges.js";
import { sendBack } from "./send-back.js";
import type { MergeRow } from "./tables.js";
import { keepTrying } from "./waiting.js";

/** Another try would not help. */
const FINAL: ErrorCode[] = ["unrelated_repository", "commits_lost", "invalid_commits"];

/** By rig and host, so that what one host submits keeps its order. */
const fetches = new KeyedMutex();

/** Brings an entry's commits into the rig's repository, and gives what its approver is to be shown. */
export function prepare(merges: Merges, first: MergeRow, { signal }: Attempt): Promise<ApprovalRequest | undefined> {
  const { self, commits, entries, parts } = merges;

  async function fetchTitle({ rig, entry: { commit }, fromHost: from }: MergeRow): Promise<string> {
    const git = merges.git(rig).inert();
    const show = ["rev-list", "-1", "--no-commit-header", "--format=%s", commit, "--"];
    // A commit that another host names may be here without its files, from a fetch that was cut short.
    const known = from === self ? await git.ask(...show) : undefined;
    if (known !== undefined) return known;
    await commits.fetch({ commit, from, into: git.folder }, signal);
    return git.run(...show);
  }

  async function attempt(row: MergeRow): Promise<ApprovalRequest | undefined> {
    const { id, rig, entry, fromHost } = row;
    const title = await fetches.run(`${rig} ${fromHost}`, () => fetchTitle(row)).then(preview, RigError.from);
    if (title instanceof RigError) {
      if (signal.aborted || !FINAL.includes(title.code)) throw title;
      return sendBack(merges, id, { error: title.code, reason: title.message, advice: title.hint });
    }
    const into = entry.into === "HEAD" ? await merges.branchOf(rig) : entry.into;
    const request = entry.approver ? await draftApproval(merges, { ...entry, title, into }) : undefined;
    const state = request ? "fetching" : entry.approver ? "landed" : "queued";
    await parts.store.write((tx) => entries.update(tx, id, { title, into, state, reason: undefined }));
    return request;
  }

  return keepTrying(merges, first, signal, () => true, attempt);
}
