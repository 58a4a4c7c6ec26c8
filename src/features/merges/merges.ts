import { withoutCallerContext } from "../../api/caller-environment.js";
import { mergeLine } from "../../api/client/merges.js";
import { RigError } from "../../api/errors.js";
import type { BranchTip } from "../../api/gen/rigmesh/v1/merges.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import { Git } from "../../platform/git/git.js";
import { sshAgentLink } from "../../platform/process/ssh-agent.js";
import type { Store } from "../../platform/store/store.js";
import type { Alerts } from "../alerts/alerts.js";
import type { Commits } from "../commits/commits.js";
import type { Mesh } from "../hosts/mesh.js";
import type { Layouts } from "../layouts/layouts.js";
import type { ItemStore } from "../queue/item-store.js";
import { isApproval } from "../queue/questions.js";
import type { Engine } from "../runs/engine.js";
import type { Seats } from "../seats/seats.js";
import type { MergePlan } from "../seats/spec/merge.js";
import { missingBranch } from "../seats/worktrees/merge-branch.js";
import type { Supervision } from "../supervision/supervision.js";
import { CheckWorktree } from "./check.js";
import { requireCheckout } from "./fast-forward.js";
import { MergeStore } from "./merge-store.js";
import { registerMergeRecords } from "./peer-sync.js";
import { registerMergeActions } from "./run.js";
import { watchReturnedItems } from "./send-back.js";
import { settleStranded } from "./stranded.js";
import { Turns } from "./turns.js";
import { defineWaitingAlerts } from "./waiting.js";

interface Dependencies {
  home: string;
  store: Store;
  log: Log;
  alerts: Alerts;
  seats: Seats;
  itemStore: ItemStore;
  engine: Engine;
  supervision: Supervision;
}

/** The merge queues of the rigs whose home this is. Each entry is a run; this holds what their steps share. */
export class Merges {
  readonly self: string;
  readonly mesh: Mesh;
  readonly commits: Commits;
  readonly layouts: Layouts;
  readonly entries: MergeStore;
  readonly turns: Turns;
  /** Ends or passes on the entries that no run will finish. */
  readonly stranded: Loop;

  constructor(readonly parts: Dependencies) {
    const { home, store, log, seats, itemStore, supervision } = parts;
    this.self = itemStore.self;
    this.mesh = itemStore.mesh;
    this.commits = itemStore.commits;
    this.layouts = itemStore.seats.layouts;
    this.entries = new MergeStore(store, itemStore);
    this.turns = new Turns(this.entries);
    this.stranded = new Loop("merge queue", log, () => settleStranded(this));
    registerMergeActions(this);
    registerMergeRecords(this);
    defineWaitingAlerts(this);
    watchReturnedItems(this);
    this.#nameWaits(supervision);
    this.layouts.on("change", () => this.stranded.wake());
    this.mesh.on("link", () => this.stranded.wake());
    seats.registry.onSave.push(async (tx, rig, record) => {
      const before = seats.registry.rig(rig)?.plan.merge;
      if (!before) return;
      tx.afterCommit(() => {
        this.stranded.wake();
        this.turns.retry(rig);
        if (record?.plan.merge) return;
        new CheckWorktree(home, rig)
          .remove(new Git(before.folder, process.env))
          .catch((err) => log.warn({ err, rig }, "the merge queue's worktree stays"));
      });
    });
    store.on("recover", () => this.load().catch((err) => log.warn({ err }, "the merges could not be read again")));
  }

  /** Call it before the engine starts. */
  async load(): Promise<void> {
    await this.entries.load();
    this.stranded.wake();
  }

  stop(): Promise<void> {
    return this.stranded.stop();
  }

  /** The rig's `merge`, on any of its hosts. */
  planOf(rig: string): MergePlan | undefined {
    return this.parts.seats.registry.rig(rig)?.plan.merge;
  }

  /** The same only where its queue runs. */
  queueOf(rig: string): MergePlan | undefined {
    return this.layouts.homeOf(rig) === this.self ? this.planOf(rig) : undefined;
  }

  requireQueue(rig: string): MergePlan {
    const plan = this.queueOf(rig);
    if (plan) return plan;
    const hint = "Give its file `merge: { into: main }`, and run `rig up` again.";
    throw new RigError("no_merge_queue", `The rig ${rig} has no merge queue on ${this.self}.`, hint);
  }

  /** As for a restored seat: what `rig up` gave or, if the node has started since, the node's own. */
  callerEnv(rig: string): NodeJS.ProcessEnv {
    const env = withoutCallerContext(this.parts.seats.lifecycle.lastUp.get(rig)?.env ?? process.env);
    return env.SSH_AUTH_SOCK ? { ...env, SSH_AUTH_SOCK: sshAgentLink(this.parts.home) } : env;
  }

  /** In the repository that the rig's changes land in. */
  git(rig: string): Git {
    return new Git(this.requireQueue(rig).folder, this.callerEnv(rig));
  }

  /** The branch that a change which is submitted now would land on. */
  async branchOf(rig: string): Promise<string> {
    const { into, folder } = this.requireQueue(rig);
    if (into !== "HEAD") return into;
    const branch = await this.git(rig).ask("symbolic-ref", "--quiet", "HEAD");
    if (branch) return branch.replace("refs/heads/", "");
    await requireCheckout(this.git(rig));
    const message = `Changes land on the branch that ${folder} has checked out, and it is on none.`;
    throw new RigError("branch_not_found", message, "Finish what is under way there, or switch to a branch.");
  }

  async tipOf(rig: string): Promise<BranchTip> {
    const [git, into] = [this.git(rig), await this.branchOf(rig)];
    const commit = await git.commit(`refs/heads/${into}`);
    if (commit) return { rig, into, commit };
    throw missingBranch(into, (await requireCheckout(git)).top);
  }

  /** Waits for the landing that is under way, and lets no other begin until the function that it gives is called. */
  hold(rig: string, signal?: AbortSignal): Promise<() => void> {
    return this.turns.takeNext(rig, signal);
  }

  #nameWaits(supervision: Supervision): void {
    const { entries } = this;
    const seatsOf = ({ author, submitter }: { author: string; submitter: string }): string[] =>
      [author, submitter]
        .map((each) => entries.locate(each))
        .flatMap(({ seat, host }) => (host === this.self ? seat : []));
    supervision.waits.push({
      forSeat: (seat, item) => {
        // Or two seats could each wait for a merge that the other has forgotten to approve.
        if (isApproval(item)) return undefined;
        const row = [...entries.open.values()].find(({ entry }) => seatsOf(entry).includes(seat));
        return row && { what: `a merge (${mergeLine(row.entry)})`, since: Date.parse(row.entry.createdAt) };
      },
    });
    entries.onChange.push((tx, { entry }) =>
      tx.afterCommit(() => {
        for (const seat of seatsOf(entry)) supervision.recheck(seat);
      }),
    );
  }
}
