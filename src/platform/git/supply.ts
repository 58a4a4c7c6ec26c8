import { randomUUID } from "node:crypto";
import { mkdir, open, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { RigError } from "../../api/errors.js";
import type { HistoryQuestion, PackQuestion } from "../../api/gen/rigmesh/v1/commits.js";
import { lines, type Repository } from "./repository.js";

/** Long enough to pack, or to receive, the whole history of a large repository. */
export const PACK_TIMEOUT_MS = 3_600_000;

/** The sending side of one commit's transfer, on this host or another. */
export interface Supplier {
  history(question: HistoryQuestion): Promise<{ history: string[] }>;
  /** The caller destroys `bytes`. */
  pack(question: PackQuestion): Promise<{ packBytes: number; bytes: Readable }>;
}

export function unrelated(why: string, hint: string): RigError {
  return new RigError("unrelated_repository", why, hint);
}

/** Supplies `commit` from a repository of this machine. Packs are put together in the folder `scratch`. */
export function supplyFrom(repository: Repository, commit: string, scratch: string): Supplier {
  const { git } = repository;

  /** A shallow clone hides the parents of its oldest commits, which the receiver may well have. */
  async function withHiddenParents(id: string): Promise<string> {
    const [header = ""] = (await git.run("cat-file", "commit", id)).split("\n\n", 1);
    return [id, ...(header.match(/(?<=^parent )\w+$/gm) ?? [])].join(" ");
  }

  return {
    async history({ skip, count }) {
      const shallow = new Set(repository.shallowCommits());
      const history: string[] = [];
      for (const line of lines(await git.run("rev-list", "--parents", `--skip=${skip}`, `-${count}`, commit, "--")))
        history.push(shallow.has(line) ? await withHiddenParents(line) : line);
      return { history };
    },

    async pack(question) {
      const ours = repository.shallowCommits();
      const have = ours.length > 0 ? await repository.knownCommits(question.have) : question.have;
      const shallow = await repository.knownCommits(question.shallow);
      if (question.onlyIfRelated && !(shallow.length > 0 && (await git.ask("merge-base", commit, ...shallow)))) {
        throw unrelated(
          "The recipient's repository is a shallow clone, and has no commit in common with the sender's.",
          "If they are of one project, run `git fetch --unshallow` there, and send it again.",
        );
      }
      const input = [...shallow.map((id) => `--shallow ${id}`), commit, "--not", ...have, ""].join("\n");
      await mkdir(scratch, { recursive: true, mode: 0o700 });
      const path = join(scratch, randomUUID());
      const file = await open(path, "w+", 0o600);
      try {
        const flags = ["--revs", "--thin", "--delta-base-offset", "--quiet", "--stdout"];
        if (shallow.length > 0) flags.push("--shallow");
        await git.with({ input, redirect: [">", path], timeoutMs: PACK_TIMEOUT_MS }).run("pack-objects", ...flags);
        return { packBytes: (await file.stat()).size, bytes: file.createReadStream({ start: 0 }) };
      } catch (error) {
        await file.close();
        throw error;
      } finally {
        await rm(path);
      }
    },
  };
}
