import { appendFile, mkdir, mkdtemp, readdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { diskFull, isDiskFull, RigError } from "../../api/errors.js";
import { MIB } from "../../api/limits.js";
import { freeBytes, RESERVE_BYTES } from "../files/free-space.js";
import { type Git, isOutOfRoom, reasonOf } from "./git.js";
import { invalidCommits, type Lacking, negotiate } from "./negotiate.js";
import { formatOf, type Repository } from "./repository.js";
import { PACK_TIMEOUT_MS, type Supplier, unrelated } from "./supply.js";

/** For a pack up to this size, forking the node to feed git would take longer than all the rest. */
const SMALL_PACK_BYTES = MIB;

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
  const lacking = await negotiate(repository, supplier, commit);
  const { have, cutOff } = lacking;
  if (have.includes(commit) && (await isComplete(repository.git, commit))) return;
  const shallow = repository.shallowCommits();
  const needsProof = (have.length === 0 || cutOff.length > 0) && (await mustRelate(repository, receipt));
  if (needsProof) checkRelated(repository, lacking, shallow.length > 0);

  const packing = supplier.pack({ have: have.filter((id) => id !== commit), shallow, onlyIfRelated: needsProof });
  // The quarantine is made meanwhile, and may fail first.
  const packed = packing.catch(() => undefined);
  try {
    await inQuarantine(repository, receipt, cutOff, async (git, folder) => {
      const [{ packBytes, bytes }, free] = await Promise.all([packing, freeBytes(folder)]);
      if (free < packBytes + RESERVE_BYTES) throw diskFull(repository.path);
      await indexPack(git, bytes, packBytes <= SMALL_PACK_BYTES ? join(folder, "incoming") : undefined);
      if (!(await isComplete(git, commit))) throw invalidCommits("some of their objects are missing");
    });
  } catch (error) {
    throw isDiskFull(error) ? diskFull(repository.path) : error;
  } finally {
    void packed.then((pack) => pack?.bytes.destroy());
  }
}

/** For a commit that has no history in common with the repository's so far. It refuses one of the other hash. */
async function mustRelate({ git, path }: Repository, { commit, history }: Receipt): Promise<boolean> {
  const [format, ...refs] = (await git.run("rev-parse", "--show-object-format", "--all")).split("\n");
  if (format === formatOf(commit)) return history === "related" || (history !== "any" && refs.length > 0);
  throw unrelated(
    `The sender's repository names its commits with ${formatOf(commit)}, and ${path} with ${format}.`,
    "Git cannot mix the two. Use clones of one repository.",
  );
}

/** Checks a pack and stores it. It goes by way of `file`, if there is one. */
async function indexPack(git: Git, bytes: Readable, file: string | undefined): Promise<void> {
  if (file) await writeFile(file, bytes);
  const strict = `--strict=${TOLERATED.map((flaw) => `${flaw}=ignore`).join(",")}`;
  const indexed = await git
    .with({ timeoutMs: PACK_TIMEOUT_MS, ...(file ? { redirect: ["<", file] } : { input: bytes }) })
    .attempt("index-pack", "--stdin", "--fix-thin", strict);
  if (isOutOfRoom(indexed)) throw diskFull(git.folder);
  if (indexed.code === null) throw new RigError("timeout", "git index-pack was ended.", "Try again.");
  if (indexed.code !== 0) throw invalidCommits(reasonOf(indexed));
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
  fill: (git: Git, folder: string) => Promise<void>,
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
      folder,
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
