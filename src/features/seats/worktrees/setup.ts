import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { cp } from "node:fs/promises";
import { join, sep } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { Environment } from "../../../api/environment.js";
import { messageOf } from "../../../api/errors.js";
import { sha256 } from "../../../base/secrets.js";
import type { Git } from "../../../platform/git/git.js";
import { findCheckout, realPath } from "../../../platform/git/worktree.js";
import { LAUNCH_VARIABLE, markedCommand } from "../../../platform/process/end-processes.js";
import { runProcess } from "../../../platform/process/run.js";
import type { SeatWorktree } from "./seat-worktree.js";

const SETUP_TIMEOUT_MS = 30 * 60_000;
const SHOWN_LOG_CHARACTERS = 400;

/** Holds the digest of the last `setup` that succeeded. */
function doneFile({ setupFolder }: SeatWorktree): string {
  return join(setupFolder, "done");
}

export function isSetupDue(tree: SeatWorktree): boolean {
  const { setup } = tree.options;
  if (!setup) return false;
  return !tree.hasFiles || !existsSync(doneFile(tree)) || readFileSync(doneFile(tree), "utf8") !== sha256(setup);
}

/** Checks out a new worktree's submodules, and copies files into it. A later start adds only files that are missing. */
export async function fillWorktree(
  git: Git,
  tree: Pick<SeatWorktree, "root" | "options" | "unfilledMark">,
): Promise<string[]> {
  const { root, options, unfilledMark } = tree;
  const isNew = existsSync(unfilledMark);
  if (isNew && existsSync(join(root, ".gitmodules"))) {
    await git.in(root).run("submodule", "update", "--init", "--recursive");
  }
  const notes: string[] = [];
  const top = (options.copy && (await findCheckout(git))?.top) ?? git.folder;
  for (const path of options.copy ?? []) {
    const [from, to] = [join(top, path), join(root, path)];
    if (!existsSync(from)) notes.push(`${from} was not copied, as it does not exist`);
    // A link in the checkout may lead out of it.
    else if (!realPath(to).startsWith(realPath(root) + sep)) notes.push(`${path} was not copied, as it is a link`);
    else if (isNew || !existsSync(to)) await cp(from, to, { recursive: true, dereference: true });
  }
  rmSync(unfilledMark, { force: true });
  return notes;
}

/** Rejects with the end of its log, unless it succeeds. */
export async function runSetup(tree: SeatWorktree, env: Environment, signal: AbortSignal): Promise<void> {
  const { root, setupFolder, seat, options } = tree;
  const { setup = "" } = options;
  const log = join(setupFolder, "setup.log");
  mkdirSync(setupFolder, { recursive: true });
  writeFileSync(log, "");
  // Written straight to the file, the log can be followed, and outlasts a timeout or the node.
  const argv = ["/bin/sh", "-c", 'exec /bin/sh -ec "$1" >> "$2" 2>&1', "setup", setup, log] as const;
  const failure = await runProcess(markedCommand([...argv], env[LAUNCH_VARIABLE] ?? ""), {
    cwd: root,
    env: { ...env, PWD: root },
    timeoutMs: SETUP_TIMEOUT_MS,
    signal,
  }).then(({ code }) => (code === 0 ? undefined : `exit code ${code}`), messageOf);
  if (!failure) return writeFileSync(doneFile(tree), sha256(setup));
  const { stdout } = await runProcess(["tail", "-c", String(SHOWN_LOG_CHARACTERS), log], { timeoutMs: 10_000 });
  const ending = stripVTControlCharacters(stdout)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  const again = `see ${log}, then run it again with \`rig restart ${seat.name}\``;
  throw new Error(`its setup failed (${failure})${ending && `: "${ending}"`}; ${again}`);
}
