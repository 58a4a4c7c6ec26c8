import { shortCommit } from "../../api/client/merges.js";
import { RigError } from "../../api/errors.js";
import type { DiffResponse } from "../../api/gen/rigmesh/v1/commits.js";
import { needsManage } from "../../api/remote.js";
import { diffCommits } from "../../platform/git/diff.js";
import type { Call } from "../../platform/grpc/route.js";
import type { Merges } from "./merges.js";
import type { MergeRow } from "./tables.js";

/** What an entry would add to its branch or, once it has landed, what it added. */
export async function diffMerge(merges: Merges, row: MergeRow, { peer, signal }: Call): Promise<DiffResponse> {
  const { id, rig, host, state, into, commit, landedCommit } = row.entry;
  // Its sender named the commit, and could otherwise read any here whose id it has learned.
  if (peer && !peer.manage && peer.id === row.fromHost && state !== "landed") throw needsManage(merges.self, peer.id);
  const git = host === merges.self && merges.git(rig).inert().with({ signal });
  if (!git || !(await git.commit(commit))) {
    const message = `The commits of ${id} are not on ${merges.self}.`;
    throw new RigError("no_change", message, `Try \`git show ${shortCommit(commit)}\` where it was made.`);
  }
  const base = await git.ask("merge-base", landedCommit ? `${landedCommit}^` : `refs/heads/${into}`, commit);
  return { base, commit, ...(await diffCommits(git, base, commit, false)) };
}
