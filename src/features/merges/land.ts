import { Readable } from "node:stream";
import { shortCommit } from "../../api/client/merges.js";
import { RigError } from "../../api/errors.js";
import { MIB } from "../../api/limits.js";
import { nameSome } from "../../base/name-some.js";
import type { Git } from "../../platform/git/git.js";
import type { Checkout } from "../../platform/git/worktree.js";
import { wholeJobs } from "../jobs/values.js";
import type { Attempt } from "../runs/action.js";
import { RunEnvironment } from "../runs/run-environment.js";
import { missingBranch } from "../seats/worktrees/merge-branch.js";
import { CheckWorktree } from "./check.js";
import {
  type Branch,
  checkIdle,
  checkMovable,
  checkNotInTheWay,
  checkRoom,
  moveBranch,
  readBranch,
  repairMove,
  requireCheckout,
  wasRefused,
} from "./fast-forward.js";
import { mergeOnto } from "./merge-commit.js";
import type { Merges } from "./merges.js";
import { NEW_TIP } from "./records.js";
import { type Refusal, sendBack } from "./send-back.js";
import type { Candidate, MergeRow } from "./tables.js";
import { keepTrying } from "./waiting.js";

const CONFLICTS_ATTACHED = 50;
const CONFLICT_BYTES = MIB;

/** Merges an entry onto the present tip when its turn has come, checks the result, and moves the branch to it. */
export async function land(merges: Merges, first: MergeRow, call: Attempt): Promise<void> {
  const { id, rig, entry } = first;
  if (entry.state === "pushing") return;
  if (entry.approver && !entry.approvedBy) {
    const advice = "Submit it again.";
    return sendBack(merges, id, { error: "merge_declined", reason: "Its approval was skipped.", advice });
  }
  const stepsAside = ({ code }: RigError): boolean => code === "uncommitted_changes";
  await keepTrying(merges, first, call.signal, stepsAside, async () => {
    const release = await merges.turns.take(rig, id, call.signal);
    try {
      for (let row = merges.entries.open.get(id); row && row.entry.state !== "pushing"; ) {
        call.signal.throwIfAborted();
        await new Landing(merges, row, await requireCheckout(merges.git(rig)), call).attempt();
        row = merges.entries.open.get(id);
      }
    } finally {
      release();
    }
  });
}

/** One try, on one tip. If that tip has gone by the end, it leaves the entry open for another. */
class Landing {
  readonly #git: Git;

  constructor(
    private readonly merges: Merges,
    private readonly row: MergeRow,
    private readonly own: Checkout,
    private readonly call: Attempt,
  ) {
    // In a subfolder git names conflicts from there, and the change may delete that folder.
    this.#git = merges.git(row.rig).in(own.top);
  }

  async attempt(): Promise<void> {
    const git = this.#git;
    const { entry, candidate: earlier } = this.row;
    const { own } = this;
    const branch = await readBranch(git, own, entry.into);
    const { tip } = branch;
    if (!tip) throw missingBranch(entry.into, own.top);
    // Git is the only record of a move that a crash kept from being stored.
    if (earlier && (await git.contains(tip, earlier.commit))) return this.#landed(tip, earlier.commit);
    if (earlier?.moving) await repairMove(git, branch, earlier.commit);
    checkIdle(branch);
    await checkRoom(own.commonDir);

    const kept = earlier?.tip === tip && (await git.commit(earlier.commit)) ? earlier : undefined;
    const merged = kept ? ({ kind: "merged", commit: kept.commit } as const) : await mergeOnto(git, tip, entry);
    if (merged.kind === "contained") return this.#landed(tip, undefined);
    if (merged.kind === "unrelated") {
      const reason = `It has no history in common with ${entry.into}.`;
      return this.#refuse(undefined, {
        error: "unrelated_repository",
        reason,
        advice: "Use a clone of the same repository.",
      });
    }
    if (merged.kind === "conflict") return this.#refuse(tip, await this.#conflict(merged.tree, merged.files));

    const candidate = kept ?? { tip, commit: merged.commit, moving: false };
    // Or the person's index would be locked at each try, and the check be run again after each other landing.
    if (entry.state === "waiting" && !earlier?.moving) await checkNotInTheWay(git, branch, candidate.commit);
    const failure = kept ? undefined : await this.#check(candidate);
    if (failure) return this.#refuse(tip, failure);
    await this.#move(branch, candidate);
  }

  async #check({ tip, commit }: Candidate): Promise<Refusal | undefined> {
    const { merges, own, call } = this;
    const { id, rig, entry } = this.row;
    const { home, store, seats, itemStore } = merges.parts;
    const plan = merges.requireQueue(rig);
    if (!plan.check) return undefined;
    const record = seats.registry.requireRig(rig);
    const { jobs } = record.plan;
    const env = { ...merges.callerEnv(rig), ...(jobs && wholeJobs(seats.lifecycle, record, jobs).env) };
    // The check sees the project's .env only if the worktree copies it, and may then print it.
    const { values } = await RunEnvironment.read("", plan.worktree.copy ? [own.top] : [], env, []);
    const noFiles = { dotenv: {}, secrets: {}, problems: [] };
    const environment = RunEnvironment.of("", noFiles, env, []).with({ hidden: values.hidden });
    const worktree = new CheckWorktree(home, rig);
    // Room for the log, too.
    await itemStore.attachments.files.checkRoom(MIB);
    try {
      await worktree.checkOut(this.#git, own, commit, plan, call);
    } catch (error) {
      if (!(error instanceof RigError && error.code === "git_failed")) throw error;
      // If the tip cannot be checked out either, the change is not at fault, and waits.
      await worktree.checkOut(this.#git, own, tip, plan, call);
      return {
        error: "check_failed",
        reason: `Its files could not be checked out for the check: ${environment.masker.text(error.message)}`,
        advice: "A submodule's commits and LFS files do not travel with a change, so push them to their own remote.",
      };
    }
    await store.write((tx) => merges.entries.update(tx, id, { state: "checking", reason: undefined }));
    const failed = await worktree.check(plan, environment, call);
    if (!failed) return undefined;
    return {
      error: "check_failed",
      reason: `On top of ${entry.into} at ${shortCommit(tip)}, the check \`${plan.check}\` ${failed.how}.`,
      advice: "The log is attached. It may pass alone, and fail only with what has landed since.",
      files: [["check.log", Readable.from([Buffer.from(failed.log)])]],
    };
  }

  async #conflict(tree: string, paths: string[]): Promise<Refusal> {
    const files: NonNullable<Refusal["files"]> = [];
    for (const path of paths.slice(0, CONFLICTS_ATTACHED)) {
      const reader = this.#git.with({ maxBytes: CONFLICT_BYTES });
      // One that is large, deleted or a submodule is only named.
      const read = await reader.attemptForBytes("cat-file", "blob", `${tree}:${path}`).catch(() => undefined);
      if (read?.code === 0) files.push([path, Readable.from([read.stdout])]);
    }
    const reason = `It conflicts with ${this.row.entry.into} in ${nameSome(paths) || "how folders were renamed"}.`;
    return { error: "merge_conflict", reason, advice: "The files are attached, with their conflict markers.", files };
  }

  async #move(seen: Branch, candidate: Candidate): Promise<void> {
    const { merges, own, call } = this;
    const { id, rig, entry } = this.row;
    const git = this.#git;
    const keep = (moving: boolean): Promise<boolean> =>
      merges.parts.store.write((tx) => merges.entries.update(tx, id, {}, { candidate: { ...candidate, moving } }));
    if (!(await keep(true))) return;
    let halfway = candidate.moving;
    try {
      const [branch] = await Promise.all([
        readBranch(git, own, entry.into),
        !halfway && checkMovable(git, seen, candidate.commit),
      ]);
      const isSamePlace = branch.checkouts[0]?.top === seen.checkouts[0]?.top;
      if (branch.tip !== candidate.tip || !isSamePlace) return void (await keep(halfway));
      checkIdle(branch);
      merges.requireQueue(rig);
      call.signal.throwIfAborted();
      await moveBranch(git, branch, candidate.commit).catch(async (error) => {
        halfway ||= !wasRefused(error);
        if (wasRefused(error)) await checkNotInTheWay(git, branch, candidate.commit);
        throw error;
      });
    } catch (error) {
      if (!halfway) await keep(false);
      if ((await git.commit(`refs/heads/${entry.into}`)) === candidate.tip) throw error;
      return;
    }
    await this.#landed(candidate.commit, candidate.commit);
  }

  async #landed(tip: string, landedCommit: string | undefined): Promise<void> {
    const { self, mesh, commits, layouts, entries, parts } = this.merges;
    const { id, rig, entry } = this.row;
    const others = layouts.get(rig)?.hosts.filter((host) => host !== self) ?? [];
    if (others.length > 0) await commits.pin(this.#git.folder, tip);
    const pushes = this.call.run.plan.steps.some(({ name }) => name === "push");
    await parts.store.write(async (tx) => {
      await entries.update(tx, id, { state: pushes ? "pushing" : "landed", landedCommit, reason: undefined });
      for (const host of others) {
        commits.lend(tx, tip, host);
        mesh.report(tx, host, NEW_TIP, rig, { rig, into: entry.into, commit: tip });
      }
    });
  }

  #refuse(tip: string | undefined, refusal: Refusal): Promise<void> {
    this.call.signal.throwIfAborted();
    return sendBack(this.merges, this.row.id, { ...refusal, tip });
  }
}
