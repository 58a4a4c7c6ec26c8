import { randomUUID } from "node:crypto";
import { mergeFailure, shortCommit } from "../../api/client/merges.js";
import { RigError } from "../../api/errors.js";
import type { Merge } from "../../api/gen/rigmesh/v1/merges.js";
import { isMergeId, MERGE_ID_LENGTH } from "../../api/ids.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { type Attempt, type CallAction, interrupted } from "../runs/action.js";
import { endOrphans } from "../runs/actions/process.js";
import type { Plan, PlanStep } from "../runs/plan.js";
import { RunEnvironment } from "../runs/run-environment.js";
import { draftRun, storeRun } from "../runs/start.js";
import { approvalAction } from "./approval.js";
import { land } from "./land.js";
import { loadMerge } from "./merge-store.js";
import type { Merges } from "./merges.js";
import { prepare } from "./prepare.js";
import { PUSH_ATTEMPTS, pusher } from "./push.js";
import type { MergeRow } from "./tables.js";

/** What a step cannot get past is an alert, so only an outage or a crash ends an attempt early. */
const ENDLESS = 1_000_000;

/** Its second attempt asks a person. A change that the branch has already leaves nothing to ask. */
const APPROVAL: Partial<PlanStep> = {
  maxAttempts: 2,
  backoffMs: 0,
  inputFrom: "prepare",
  when: "{{ state.steps.prepare.output }}",
  needs: { steps: ["prepare"], inputs: false, variables: [] },
};

export function mergeIdOf(run: { id: string }): string {
  return run.id.slice(0, MERGE_ID_LENGTH);
}

function planOf({ commit, into, approver }: Merge, file: string, pushes: boolean): Plan {
  const wanted: Array<[name: string, isNeeded: boolean, policy?: Partial<PlanStep>]> = [
    ["prepare", true],
    ["approve", approver !== undefined, APPROVAL],
    ["land", true],
    ["push", pushes, { maxAttempts: PUSH_ATTEMPTS, backoffMs: 5000, onFailure: "skip" }],
  ];
  const steps = wanted
    .filter(([, isNeeded]) => isNeeded)
    .map(([name, , policy], index, all): PlanStep => {
      const before = all[index - 1]?.[0];
      return {
        ...{ name, action: `merge_${name}`, config: {}, dependsOn: before ? [before] : [], inputFrom: null },
        needs: { steps: [], inputs: false, variables: [] },
        ...{ onFailure: "fail", maxAttempts: ENDLESS, backoffMs: 100, idempotent: true, logLevel: "info" },
        ...policy,
      };
    });
  return {
    ...{ format: "merge", name: `merge ${shortCommit(commit)} into ${into}`, file, folders: [], steps },
    ...{ outputs: {}, outputNeeds: { steps: [], variables: [] }, failureStops: "run", maxParallel: 1, settings: {} },
  };
}

/** Takes an entry into this host's queue, and starts its run. Call it inside `Engine.write`. */
export async function startMerge(
  tx: Transaction,
  merges: Merges,
  given: Merge,
  fromHost: string,
  copy?: MergeRow,
): Promise<void> {
  const { self, entries, parts } = merges;
  const { approve, push } = merges.requireQueue(given.rig);
  const seq = tx.seq();
  // An entry that has been here before, and left with the rig's home, has had a run of its own name.
  const id = copy ? `${given.id}-${seq}` : given.id;
  const approver = given.approvedBy ? undefined : approve;
  const state = fromHost === self && !approver ? "queued" : "fetching";
  const entry = { ...given, host: self, state, approver, runId: id, reason: undefined, nextItem: undefined };
  await entries.save(tx, copy, { id: entry.id, seq, entry, fromHost, candidate: null });
  const plan = planOf(entry, parts.seats.registry.requireRig(entry.rig).plan.file, push !== undefined);
  const runEnvironment = new RunEnvironment(id, { env: {}, secrets: {}, hidden: [], sealKey: randomUUID() });
  const startedBy = entries.locate(entry.submitter);
  const draft = draftRun(
    { id, plan, inputs: {}, priority: "routine", startedBy, runEnvironment },
    parts.engine.actions,
  );
  // Its failure is an item for the author, and needs no alert.
  storeRun(tx, parts.engine, { ...draft, row: { ...draft.row, dismissed: true } });
}

export function registerMergeActions(merges: Merges): void {
  const { engine, store } = merges.parts;

  function mayHaveProcesses({ run, step }: Attempt): boolean {
    const row = merges.entries.open.get(mergeIdOf(run));
    const firstQueued = row && merges.entries.openIn(row.rig).find(({ entry }) => entry.state === "queued");
    return step.name === "land" && (row?.entry.state !== "queued" || row === firstQueued);
  }

  /** A step goes by its entry, so one that is repeated does nothing twice. It fails if the entry has not landed. */
  const action = (work: (row: MergeRow, call: Attempt) => Promise<unknown>): CallAction => ({
    light: true,
    // Looking for processes is slow, and a long queue has many entries that cannot have started any.
    recover: (call) => (mayHaveProcesses(call) ? endOrphans(call) : Promise.reject(interrupted())),
    async run(call) {
      const id = mergeIdOf(call.run);
      const before = await loadMerge(store.db, id);
      const output = before?.entry.runId === call.run.id ? await work(before, call) : undefined;
      const after = await loadMerge(store.db, id);
      const failure = after && mergeFailure(after.entry);
      if (failure) throw new RigError(failure.code, failure.message, failure.hint, { final: true });
      return output;
    },
    release: async () => merges.stranded.wake(),
  });
  engine.actions.set(
    "merge_prepare",
    action((row, call) => prepare(merges, row, call)),
  );
  engine.actions.set("merge_approve", approvalAction(merges));
  engine.actions.set(
    "merge_land",
    action((row, call) => land(merges, row, call)),
  );
  engine.actions.set("merge_push", action(pusher(merges)));
  engine.transitions.onRun.push((tx, run) => {
    if (isMergeId(mergeIdOf(run))) tx.afterCommit(() => merges.stranded.wake());
  });
}
