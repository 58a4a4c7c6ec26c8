import { isDeepStrictEqual } from "node:util";
import { RigError } from "../../api/errors.js";
import { isMintedRunId } from "../../api/ids.js";
import type { Address } from "../../api/names.js";
import type { Priority } from "../../api/vocabulary.js";
import { indexBy } from "../../base/collections.js";
import { type JsonObject, parseJson, stringifyJson } from "../../base/json.js";
import { loadArchived } from "../../platform/store/archive.js";
import { anyOf, prepared } from "../../platform/store/database.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Actions } from "./action.js";
import type { Engine } from "./engine.js";
import { takeFingerprints } from "./fingerprints.js";
import type { Plan } from "./plan.js";
import { Run } from "./run.js";
import type { RunEnvironment } from "./run-environment.js";
import { type RunHead, type RunRow, runs } from "./tables.js";
import { entryId } from "./vault.js";

export interface NewRun {
  id: string;
  plan: Plan;
  /** Already checked. */
  inputs: JsonObject;
  priority: Priority;
  startedBy: Address;
  runEnvironment: RunEnvironment;
  /** Stages what must be stored with the run, or not at all. */
  alongside?(tx: Transaction): void;
}

export interface RunDraft {
  request: NewRun;
  row: Omit<RunRow, "seq" | "cursor" | "startedAt">;
  planJson: string;
  inputsJson: string;
}

/** Of the name that lists, events and stats show. */
const LONGEST_NAME = 500;

const withIds = prepared((db) => db.select().from(runs).where(anyOf(runs.id, "ids")));

/** The plan as it may be stored. Names stay as they are, even one that happens to equal a secret. */
function sealPlan({ plan, runEnvironment }: NewRun): Plan {
  const texts = plan.steps.map(({ config, when }) => ({ config, when }));
  const { value, sealed } = runEnvironment.seal({ texts, outputs: plan.outputs, settings: plan.settings });
  if (!sealed) return plan;
  const steps = plan.steps.map((step, index) => ({ ...step, ...value.texts[index] }));
  return { ...plan, steps, outputs: value.outputs, settings: value.settings };
}

export function draftRun(request: NewRun, actions: Actions): RunDraft {
  const { id, plan, priority, startedBy, runEnvironment } = request;
  const named = [plan.outputNeeds, ...plan.steps.map(({ needs }) => needs)].flatMap(({ variables }) => variables);
  const runsPrograms = plan.steps.some(({ action }) => actions.get(action)?.readsEnvironment);
  const inputsJson = stringifyJson(request.inputs);
  const inputs = runEnvironment.seal(request.inputs, inputsJson);
  const storedPlan = sealPlan(request);
  const row: RunDraft["row"] = {
    id,
    name: plan.name.slice(0, LONGEST_NAME),
    file: plan.file,
    priority,
    sourceSeat: startedBy.seat,
    sourceHost: startedBy.host,
    stepCount: plan.steps.length,
    plan: storedPlan,
    inputs: inputs.value,
    sealed: inputs.sealed || storedPlan !== plan,
    fingerprints: takeFingerprints(runEnvironment, new Set(named), runsPrograms),
    status: "running",
    outputs: null,
    error: null,
    finishedAt: null,
    dismissed: false,
  };
  return { request, row, planJson: stringifyJson(plan), inputsJson };
}

/** Call it inside `Engine.batch`, with an id that no run has. */
export function storeRun(
  tx: Transaction,
  engine: Engine,
  { request, row: drafted, planJson, inputsJson }: RunDraft,
): RunHead {
  const { id, plan, runEnvironment: environment } = request;
  const seq = tx.seq();
  const row = { ...drafted, seq, cursor: seq, startedAt: tx.now };
  tx.insert(runs, row);
  engine.vault.add(tx, entryId(id, "#values"), JSON.stringify(environment.values));
  if (row.sealed) engine.vault.add(tx, entryId(id, "#plan"), planJson);
  engine.data.addInputs(tx, id, inputsJson, row.sealed);
  const { inputs: _inputs, ...head } = row;
  const sizes = { plan: planJson.length, inputs: inputsJson.length };
  const run = new Run({ ...head, plan }, engine.actions, { environment, sizes });
  engine.activeRuns.add(tx, run);
  request.alongside?.(tx);
  engine.transitions.announce(tx, run, "started");
  return run.row;
}

/** What a repeat must have in common with the run, as it reads back from the database. */
function contentOf({ file, priority, inputs, plan }: RunDraft["row"]): unknown {
  const steps = plan.steps.map(({ name, action, config, dependsOn, when }) => ({
    name,
    action,
    config,
    dependsOn,
    when,
  }));
  return parseJson(stringifyJson({ file, priority, inputs, steps }));
}

function repeatOf(earlier: RunRow, { row }: RunDraft): RunHead | RigError {
  if (isDeepStrictEqual(contentOf(earlier), contentOf(row))) return earlier;
  const message = `The id ${row.id} belongs to a run with another workflow, input or priority.`;
  return new RigError("run_id_reuse", message, `Use a new --id, or none. \`rig get ${row.id}\` shows that run.`);
}

/** Stores a run and starts its first steps in one commit. The same id and content again gives the run that has them. */
export function runStarter(engine: Engine): (run: NewRun) => Promise<RunHead> {
  const start = engine.batch<RunDraft, RunHead>(async (tx, drafts) => {
    const ids = drafts.map(({ row }) => row.id);
    const [stored, archived] = await Promise.all([
      withIds(tx.db).execute({ ids }),
      loadArchived(
        tx.db,
        runs,
        ids.filter((id) => !isMintedRunId(id)),
      ),
    ]);
    const known = indexBy([...archived.values(), ...stored], ({ id }) => id);
    return drafts.map((each) => {
      const earlier = known.get(each.row.id);
      if (earlier) return repeatOf(earlier, each);
      const head = storeRun(tx, engine, each);
      known.set(head.id, Object.assign({}, each.row, head, { plan: each.row.plan }));
      return head;
    });
  });
  return (run) => start(draftRun(run, engine.actions));
}
