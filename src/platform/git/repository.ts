import { existsSync, readFileSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { RigError } from "../../api/errors.js";
import { Git } from "./git.js";
import { realPath } from "./worktree.js";

export function isCommitId(text: string): boolean {
  return /^([0-9a-f]{40}|[0-9a-f]{64})$/.test(text);
}

export function formatOf(commit: string): "sha1" | "sha256" {
  return commit.length === 40 ? "sha1" : "sha256";
}

export function lines(text: string): string[] {
  return text.split("\n").filter(Boolean);
}

/** The objects and refs that a repository's worktrees share. Its `git` sees no index and no file, and runs nothing. */
export class Repository {
  readonly git: Git;

  /** `path` is the real path of the git folder. */
  constructor(
    readonly path: string,
    signal?: AbortSignal,
  ) {
    this.git = new Git(path, process.env, { signal }).inert().with({ env: { GIT_DIR: path } });
  }

  /** The repository that `folder` is in, if any. */
  static async find(folder: string, signal?: AbortSignal): Promise<Repository | undefined> {
    const path = await new Git(folder, process.env)
      .inert()
      .ask("rev-parse", "--path-format=absolute", "--git-common-dir");
    return path === undefined ? undefined : new Repository(realPath(path), signal);
  }

  /** The commits whose parents were left out of a shallow clone. */
  shallowCommits(): string[] {
    const file = join(this.path, "shallow");
    return existsSync(file) ? lines(readFileSync(file, "utf8")) : [];
  }

  /** Those of `ids` that are commits here. */
  async knownCommits(ids: string[]): Promise<string[]> {
    if (ids.length === 0) return [];
    const input = `${ids.join("\n")}\n`;
    const format = "--batch-check=%(objectname) %(objecttype)";
    const found = lines(await this.git.with({ input }).run("cat-file", "--buffer", format));
    return ids.filter((id, index) => found[index] === `${id} commit`);
  }

  /** Carries out all these commands of `git update-ref --stdin`, or none. */
  async updateRefs(commands: string[]): Promise<void> {
    const input = commands.map((command) => `${command}\n`).join("");
    const config = { "core.fsync": "reference", "core.filesRefLockTimeout": "5000" };
    await this.git.with({ input, config }).run("update-ref", "--no-deref", "--stdin");
  }
}

/** Makes an empty repository that can hold `commit`. It leaves one that is there as it is. */
export async function initRepository(folder: string, commit: string, ...flags: string[]): Promise<void> {
  await mkdir(folder, { recursive: true });
  await new Git(folder, process.env)
    .inert()
    .run("init", "--template=", `--object-format=${formatOf(commit)}`, ...flags);
}

export function notARepository(folder: string): RigError {
  return new RigError("not_a_repository", `${folder} is not in a git repository.`, "Use a folder that is in one.");
}
