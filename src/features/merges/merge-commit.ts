import { shortCommit } from "../../api/client/merges.js";
import { diskFull, RigError } from "../../api/errors.js";
import type { Merge } from "../../api/gen/rigmesh/v1/merges.js";
import { splitTriple } from "../../api/names.js";
import { type Git, isOutOfRoom, reasonOf } from "../../platform/git/git.js";
import { preview } from "../messages/notices.js";

/** For a host on which nobody has told git who they are. */
const STAND_IN = { "user.name": "rigmesh", "user.email": "rigmesh@localhost" };
const USAGE_ERROR = 129;

export type Merged =
  | { kind: "merged"; commit: string }
  /** The tip has all of it: its commits, or others that changed the same. */
  | { kind: "contained" }
  /** In `tree`, the files have their conflict markers. */
  | { kind: "conflict"; tree: string; files: string[] }
  | { kind: "unrelated" };

function messageOf({ id, branch, commit, title, author, item, approvedBy }: Merge): string {
  const trailers = {
    "Rig-Seat": splitTriple(author).seat,
    "Rig-Item": item,
    "Rig-Approved-By": approvedBy && splitTriple(approvedBy).seat,
    "Rig-Merge": id,
  };
  const lines = Object.entries(trailers).flatMap(([key, value]) => (value ? `${key}: ${value}` : []));
  return `${preview(`Merge ${branch ?? shortCommit(commit)}: ${title}`)}\n\n${lines.join("\n")}\n`;
}

/** Makes the commit that merges an entry onto `tip`, among the repository's objects alone. */
export async function mergeOnto(repository: Git, tip: string, entry: Merge): Promise<Merged> {
  const git = repository.with({ config: { "core.fsync": "loose-object" }, env: { LC_ALL: "C" } });
  const [result, tipsTree] = await Promise.all([
    git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", tip, entry.commit),
    git.run("rev-parse", `${tip}^{tree}`),
  ]);
  const [tree, ...files] = result.stdout.split("\0").filter(Boolean);
  if (isOutOfRoom(result)) throw diskFull(git.folder);
  if (result.stderr.includes("unrelated histories")) return { kind: "unrelated" };
  if (result.code === USAGE_ERROR)
    throw new RigError("git_failed", "The merge queue needs git 2.38 or later.", "Upgrade git on this host.");
  if (!tree || (result.code !== 0 && result.code !== 1))
    throw new RigError("git_failed", `git cannot merge in ${git.folder} (${reasonOf(result)}).`, "Put that right.");
  if (result.code === 1) return { kind: "conflict", tree, files };
  if (tree === tipsTree) return { kind: "contained" };
  const args = ["commit-tree", tree, "-p", tip, "-p", entry.commit];
  const writer = git.with({ input: messageOf(entry) });
  return {
    kind: "merged",
    commit: (await writer.ask(...args)) ?? (await writer.with({ config: STAND_IN }).run(...args)),
  };
}
