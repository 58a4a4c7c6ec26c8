import { appendFile, mkdir, mkdtemp, readdir, rename, rm, statfs, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { RigError } from "../../api/errors.js";
import { MIB } from "../../api/limits.js";
import { diskFull, type Git, isOutOfRoom, reasonOf } from "./git.js";
import { invalidCommits, type Lacking, negotiate } from "./negotiate.js";
import { formatOf, type Repository } from "./repository.js";
import { PACK_TIMEOUT_MS, type Supplier, unrelated } from "./supply.js";

/** The home's database may be on the same disk. */
const RESERVE_BYTES = 32 * MIB;

/** Flaws that old tools have left in many real histories, and that endanger nobody. */
const TOLERATED = [
  "badDate",
  "badEmail",
  "badName",
  "badTimezone",
  "missingEmail",
  "missingNameBeforeEmail",
  "missingSpaceBeforeDate",
  "missingSpaceBeforeEmail",
  "zeroPaddedDate",
  "zeroPaddedFilemode",
];

export interface Receipt {
  commit: string;
  /** What the repository takes. "first" is any history, if it has none yet. */
  history: "any" | "related" | "related, or first";
  /** Of the receiving host. No two transfers of one commit to one repository may run under it at once. */
  owner: string;
}

/** Adds the objects that the repository lacks for `commit`, once they are checked and complete. It sets no ref. */
export async function receiveCommit(repository: Repository, supplier: Supplier, receipt: Receipt): Promise<void> {
  const { commit } = receipt;
  const [{ format, isEmpty }, lacking] = await Promise.all([
    describe(repository.git),
    negotiate(repository, supplier, commit),
  ]);
  if (format !== formatOf(commit)) {
    throw unrelated(
      `The sender's repository names its commits with ${formatOf(commit)}, and ${repository.path} with ${format}.`,
      "Git cannot mix the two. Use clones of one repository.",
    );
  }
  if (lacking.have.includes(commit) && (await isComplete(repository.git, commit))) return;
  const { have, cutOff } = lacking;
  const shallow = repository.shallowCommits();
  const mustRelate = receipt.history === "related" || (receipt.history !== "any" && !isEmpty);
  if (mustRelate) checkRelated(repository, lacking, shallow.length > 0);

  const question = { have: have.filter((id) => id !== commit), shallow, onlyIfRelated: mustRelate && !have.length };
  const { packBytes, bytes } = await supplier.pack(question);
  try {
    const { bavail, bsize } = await statfs(repository.path);
    if (bavail * bsize < packBytes + RESERVE_BYTES) throw diskFull(repository.path);
    await inQuarantine(repository, receipt, cutOff, async (git) => {
      const strict = `--strict=${TOLERATED.map((flaw) => `${flaw}=ignore`).join(",")}`;
      const indexed = await git
        .with({ input: bytes, timeoutMs: PACK_TIMEOUT_MS })
        .attempt("index-pack", "--stdin", "--fix-thin", strict);
      if (isOutOfRoom(indexed)) throw diskFull(repository.path);
      if (indexed.code === null) throw new RigError("timeout", "git index-pack was ended.", "Try again.");
      if (indexed.code !== 0) throw invalidCommits(reasonOf(indexed));
      if (!(await isComplete(git, commit))) throw invalidCommits("some of their objects are missing");
    });
  } finally {
    bytes.destroy();
  }
}

async function describe(git: Git): Promise<{ format: string | undefined; isEmpty: boolean }> {
  const [format, ...refs] = (await git.run("rev-parse", "--show-object-format", "--all")).split("\n");
  return { format, isEmpty: refs.length === 0 };
}

function checkRelated({ path }: Repository, { have, cutOff }: Lacking, isShallow: boolean): void {
  if (cutOff.length > 0) {
    throw unrelated(
      `The sender's repository is a shallow clone, and its history does not reach back to that of ${path}.`,
      "If they are of one project, run `git fetch --unshallow` in the sender's, and send it again.",
    );
  }
  if (have.length === 0 && !isShallow)
    throw unrelated(`${path} has no history in common with the sender's.`, "Use clones of one repository.");
}

async function isComplete(git: Git, commit: string): Promise<boolean> {
  return (await git.attempt("rev-list", "--objects", "--quiet", `${commit}^{commit}`, "--not", "--all")).code === 0;
}

/** What `fill` writes reaches the repository only if it resolves. */
async function inQuarantine(
  repository: Repository,
  { commit, owner }: Receipt,
  cutOff: string[],
  fill: (git: Git) => Promise<void>,
): Promise<void> {
  const objects = join(repository.path, "objects");
  // `git gc` also clears away old folders that are named like this.
  const prefix = `tmp_objdir-rig-${owner}-${commit}-`;
  for (const name of await readdir(objects))
    if (name.startsWith(prefix)) await rm(join(objects, name), { recursive: true, force: true });
  const folder = await mkdtemp(join(objects, prefix));
  try {
    const shallow = (ids: string[]): string => ids.map((id) => `${id}\n`).join("");
    await Promise.all([mkdir(join(folder, "pack")), mkdir(join(folder, "info"))]);
    await writeFile(join(folder, "info", "alternates"), "..\n");
    await writeFile(join(folder, "shallow"), shallow([...repository.shallowCommits(), ...cutOff]));
    await fill(
      repository.git.with({ env: { GIT_OBJECT_DIRECTORY: folder, GIT_SHALLOW_FILE: join(folder, "shallow") } }),
    );
    if (cutOff.length > 0) await appendFile(join(repository.path, "shallow"), shallow(cutOff), { flush: true });
    await mkdir(join(objects, "pack"), { recursive: true });
    // Git finds a pack by its index, so that goes last.
    const names = (await readdir(join(folder, "pack"))).sort((a, b) => +a.endsWith(".idx") - +b.endsWith(".idx"));
    for (const name of names) await rename(join(folder, "pack", name), join(objects, "pack", name));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
