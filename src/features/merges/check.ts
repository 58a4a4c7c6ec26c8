import { existsSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { StringDecoder } from "node:string_decoder";
import { stripVTControlCharacters } from "node:util";
import { MIB } from "../../api/limits.js";
import { MaskablePieces } from "../../base/lines.js";
import type { Git } from "../../platform/git/git.js";
import { type Checkout, findCheckout, realPath } from "../../platform/git/worktree.js";
import { endProcesses, LAUNCH_VARIABLE } from "../../platform/process/end-processes.js";
import { runTree } from "../../platform/process/run-tree.js";
import type { Attempt } from "../runs/action.js";
import type { RunEnvironment } from "../runs/run-environment.js";
import type { MergePlan } from "../seats/spec/merge.js";
import { fillWorktree } from "../seats/worktrees/setup.js";
import { checkRoom } from "./fast-forward.js";

const LOG_CHARACTERS = MIB;

export interface FailedCheck {
  /** Completes "The check", such as "exited with code 1". */
  how: string;
  /** Its end, masked. */
  log: string;
}

/** The worktree in the home in which one rig's checks run. Nothing in it is anyone's work. */
export class CheckWorktree {
  readonly root: string;

  constructor(home: string, rig: string) {
    this.root = join(home, "merges", rig);
  }

  /** Gives it the files of `commit` and no others, so that nothing an earlier change built can sway the check. */
  async checkOut(
    repository: Git,
    own: Checkout,
    commit: string,
    { worktree }: MergePlan,
    call: Attempt,
  ): Promise<void> {
    const { root } = this;
    const git = repository.with({
      config: { "core.hooksPath": "/dev/null", "core.sparseCheckout": "false" },
      env: { [LAUNCH_VARIABLE]: call.launchId },
      signal: call.signal,
    });
    const switchTo = async (): Promise<void> => {
      await git.in(root).run("checkout", "--quiet", "--force", "--detach", commit);
      await git.in(root).run("clean", "-ffdxq");
      if (existsSync(join(root, ".gitmodules")))
        await git.in(root).run("submodule", "foreach", "--recursive", "git reset --hard && git clean -ffdxq");
    };
    // Without its own `.git`, git would act on a repository around the home.
    const found = existsSync(root) ? await findCheckout(git.in(root)) : undefined;
    const isOurs = found?.top === realPath(root) && found.commonDir === own.commonDir;
    // Whatever a crash or a check has left in it, a new one has none of that.
    if (
      !isOurs ||
      !(await switchTo().then(
        () => true,
        () => false,
      ))
    ) {
      call.signal.throwIfAborted();
      await this.remove(git);
      await git.run("worktree", "add", "--quiet", "--force", "--force", "--detach", root, commit);
    }
    const unfilledMark = `${root}@unfilled`;
    await writeFile(unfilledMark, "");
    await fillWorktree(git, { root, options: worktree, unfilledMark });
  }

  async remove(git: Git): Promise<void> {
    await rm(this.root, { recursive: true, force: true });
    await git.attempt("worktree", "remove", "--force", "--force", this.root);
  }

  /** Runs the seats' `setup` and then the check, and ends whatever they leave running. Nothing if both succeed. */
  async check(plan: MergePlan, { env, masker }: RunEnvironment, call: Attempt): Promise<FailedCheck | undefined> {
    const { launchId } = call;
    const [decoder, pieces] = [new StringDecoder(), new MaskablePieces(masker.forms)];
    let log = "";
    const keep = (text: string): void => {
      if (!text) return;
      const masked = masker.text(stripVTControlCharacters(text));
      call.log("info", masked.trimEnd());
      log += masked;
      if (log.length > 2 * LOG_CHARACTERS) log = log.slice(-LOG_CHARACTERS);
    };
    const take = (chunk: Buffer): void => keep(pieces.add(decoder.write(chunk)));
    const deadline = AbortSignal.timeout(plan.timeoutMs);
    const io = { stdout: take, stderr: take, signal: AbortSignal.any([call.signal, deadline]) };
    const run = async (command: string | undefined): Promise<string | undefined> => {
      if (!command) return undefined;
      keep(`$ ${command}\n`);
      const tree = { cwd: this.root, env: { ...env, PWD: this.root }, launchId, inputs: new Map() };
      const { code, signal } = await runTree({ argv: ["/bin/sh", "-ec", `exec 2>&1\n${command}`], ...tree }, io);
      if (code !== 0) return code === null ? `was killed by ${signal}` : `exited with code ${code}`;
      return undefined;
    };
    let how: string | undefined;
    try {
      const unready = await run(plan.worktree.setup);
      how = unready ? `could not begin, as its setup ${unready}` : await run(plan.check);
    } catch (error) {
      if (!deadline.aborted || call.signal.aborted) throw error;
      how = `did not finish within ${plan.timeoutMs / 1000} s, and was ended`;
    } finally {
      keep(pieces.end() + decoder.end());
      await endProcesses([{ launchId }]);
    }
    if (!how) return undefined;
    // Or the failure says more about the disk than about the change.
    await checkRoom(this.root, tmpdir());
    return { how, log: log.slice(-LOG_CHARACTERS).toWellFormed() };
  }
}
