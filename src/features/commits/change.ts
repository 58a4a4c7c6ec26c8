import { RigError } from "../../api/errors.js";
import type { Change } from "../../api/gen/rigmesh/v1/commits.js";
import { isCommitId } from "../../platform/git/repository.js";

/** A change apart from any item and repository. */
export type StoredChange = Omit<Change, "ref" | "repository">;

export const MOST_NOT_SENT = 20;
const NAME_LENGTH = 300;

/** Checks a change from a caller or a peer, and gives it as it is stored. */
export function checkChange(change: StoredChange | null | undefined): StoredChange | null {
  if (!change) return null;
  const { commit, base, branch, notSent, baseIsGuess, author } = change;
  if (!isCommitId(commit) || (base !== undefined && !isCommitId(base)))
    throw new RigError("invalid_argument", "The change does not name its commits by their ids.", "Use --branch.");
  const names = notSent.slice(0, MOST_NOT_SENT + 1).map((name) => name.slice(0, NAME_LENGTH));
  return {
    commit,
    base,
    branch: branch?.slice(0, NAME_LENGTH),
    notSent: names,
    baseIsGuess,
    author: author?.slice(0, NAME_LENGTH),
  };
}

/** An id may have colons and dots where a ref may not, and never has a percent sign. */
export function itemRef(id: string): string {
  return `refs/rig/${id.replaceAll(":", "%3A").replace(/\.(?=\.|lock$|$)/g, "%2E")}`;
}

export function commitsLost(message: string): RigError {
  return new RigError("commits_lost", message, "Send the branch again.");
}
