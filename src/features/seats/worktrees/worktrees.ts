import { mkdirSync } from "node:fs";
import { resolve, sep } from "node:path";
import type { Environment } from "../../../api/environment.js";
import { messageOf, RigError } from "../../../api/errors.js";
import { KeyedMutex } from "../../../base/mutex.js";
import { Git, reasonOf } from "../../../platform/git/git.js";
import { findCheckout } from "../../../platform/git/worktree.js";
import type { SeatPlan } from "../spec/plan.js";
import { baseOf, createWorktree } from "./create.js";
import { removeWorktree } from "./remove.js";
import { SeatWorktree } from "./seat-worktree.js";
import { fillWorktree, isSetupDue, runSetup } from "./setup.js";

/** The git worktrees of seats. Their state is always asked of git, since users and agents change it. */
export class Worktrees {
  /** By repository. Git fails rather than waits when its config is locked. */
  private readonly locks = new KeyedMutex();

  constructor(private readonly home: string) {}

  /** Gives the seat with its folder moved to the same place in its worktree. It changes nothing on disk. */
  async place(seat: SeatPlan, env: NodeJS.ProcessEnv): Promise<SeatPlan> {
    const tree = new SeatWorktree(this.home, seat);
    // A plan that was stored is placed already.
    if (!seat.worktree || (seat.cwd + sep).startsWith(tree.root + sep)) return seat;
    const git = new Git(seat.cwd, env);
    const prefix = await git.attempt("rev-parse", "--show-prefix");
    if (prefix.code !== 0) {
      throw new RigError(
        "invalid_argument",
        `${seat.name} has a \`worktree\`, but ${seat.cwd} is not in a git repository (${reasonOf(prefix)}).`,
        "Make a first commit there, choose another folder with --cwd, or drop `worktree`.",
      );
    }
    if (!tree.hasFiles) await baseOf(git, tree);
    return { ...seat, cwd: resolve(tree.root, prefix.stdout.replace(/\n$/, "")), repository: seat.cwd };
  }

  /**
   * Makes the missing worktrees of placed seats, then runs `commit`. If either fails, those that it made are removed.
   * Gives what the user should know, by seat.
   */
  async create(
    seats: SeatPlan[],
    env: NodeJS.ProcessEnv,
    isNew: (seat: SeatPlan) => boolean,
    commit: () => Promise<void>,
  ): Promise<Map<string, string[]>> {
    const notes = new Map<string, string[]>();
    const undos: (() => Promise<void>)[] = [];
    try {
      for (const seat of seats) {
        if (!seat.repository) continue;
        const [git, tree] = [new Git(seat.repository, env), new SeatWorktree(this.home, seat)];
        const created = await createWorktree(git, tree, isNew(seat));
        if (created.undo) undos.push(created.undo);
        notes.set(seat.name, created.notes);
        mkdirSync(seat.cwd, { recursive: true });
      }
      await commit();
      return notes;
    } catch (error) {
      // The first failure is the one to report.
      for (const undo of undos) await undo().catch(() => {});
      throw error;
    }
  }

  isSetupDue(seat: SeatPlan): boolean {
    return isSetupDue(new SeatWorktree(this.home, seat));
  }

  /** Brings in submodules and copied files, and runs `setup` unless it has succeeded. Gives notes for the user. */
  async prepare(seat: SeatPlan, env: Environment, signal: AbortSignal): Promise<string[]> {
    if (!seat.repository) return [];
    const [git, tree] = [new Git(seat.repository, env, { signal }), new SeatWorktree(this.home, seat)];
    const repository = (await findCheckout(git))?.commonDir ?? seat.repository;
    const notes = await this.locks.run(repository, () => fillWorktree(git, tree));
    if (isSetupDue(tree)) await runSetup(tree, env, signal);
    return notes;
  }

  /** Gives a sentence for whatever stays. `rigFolder` stands in for a repository that the plan does not name. */
  async remove(seat: SeatPlan, rigFolder: string, unsent?: string[]): Promise<string[]> {
    const tree = new SeatWorktree(this.home, seat);
    if (!seat.worktree && !tree.hasFiles) return [];
    return removeWorktree(new Git(seat.repository ?? rigFolder, process.env), tree, unsent).catch((error) => [
      `The worktree or the branch of ${seat.name} stays: ${messageOf(error)}`,
    ]);
  }
}
