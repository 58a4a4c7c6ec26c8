import { RigError } from "../../api/errors.js";
import { formatOf, isCommitId, type Repository } from "./repository.js";
import type { Supplier } from "./supply.js";

export const FIRST_PAGE = 64;
export const LARGEST_PAGE = 32_768;
/** About 300 MB of memory, and more than Linux has. */
const MOST_COMMITS = 2_000_000;

export interface Lacking {
  /** The newest commits in the history that the receiver has. */
  have: string[];
  /** Commits that it lacks, and whose parents neither side has. */
  cutOff: string[];
}

export function invalidCommits(why: string): RigError {
  return new RigError(
    "invalid_commits",
    `The commits were refused (${why}).`,
    "Run `git fsck` in the sender's repository.",
  );
}

/** Walks back from `commit` through the sender's history, a page at a time, until each line of it reaches the receiver's. */
export async function negotiate(repository: Repository, supplier: Supplier, commit: string): Promise<Lacking> {
  const parentsOf = new Map<string, string[]>();
  const [known, seen] = [new Set<string>(), new Set([commit])];
  const have: string[] = [];
  /** Reached by the walk and lacking, but not listed yet. */
  let open = [commit];
  for (let skip = 0, count = FIRST_PAGE; skip < MOST_COMMITS; ) {
    const { history } = await supplier.history({ skip, count });
    const page = history.map((line) => line.split(" "));
    const ids = [...new Set(page.flat())];
    if (!ids.every((id) => isCommitId(id) && formatOf(id) === formatOf(commit))) throw invalidCommits("no commit ids");
    for (const [id = "", ...parents] of page) parentsOf.set(id, parents);
    for (const id of await repository.knownCommits(ids)) known.add(id);

    const walk = open;
    open = [];
    for (const id of walk) {
      const parents = parentsOf.get(id);
      if (known.has(id)) have.push(id);
      else if (!parents) open.push(id);
      else for (const parent of parents) if (!seen.has(parent) && seen.add(parent)) walk.push(parent);
    }
    if (open.length === 0) return { have, cutOff: [] };
    if (page.length < count) {
      const missing = new Set(open);
      const isCutOff = (id: string): boolean => !known.has(id) && !!parentsOf.get(id)?.some((p) => missing.has(p));
      return { have, cutOff: [...seen].filter(isCutOff) };
    }
    skip += count;
    count = Math.min(count * 8, LARGEST_PAGE);
  }
  throw invalidCommits(`over ${MOST_COMMITS} of them are new`);
}
