import type { Address } from "../../api/names.js";
import type { Priority } from "../../api/vocabulary.js";
import { type JsonObject, stringifyJson } from "../../base/json.js";
import { anyOf, prepared } from "../../platform/store/database.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Actions } from "./action.js";
import type { Engine } from "./engine.js";
import { takeFingerprints } from "./fingerprints.js";
import type { Plan } from "./plan.js";
import { Run } from "./run.js";
import type { RunEnvironment } from "./run-environment.js";
import { RUN_HEAD, type RunHead, type RunRow, runs } from "./tables.js";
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

interface Draft {
  request: NewRun;
  row: Omit<RunRow, "seq" | "cursor" | "startedAt">;
  planJson: string;
  inputsJson: string;
}

/** Of the name that lists, events and stats show. */
const LONGEST_NAME = 500;

const withIds = prepared((db) => db.select(RUN_HEAD).from(runs).where(anyOf(runs.id, "ids")));

/** The plan as it may be stored. Names stay as they are, even one that happens to equal a secret. */
function sealPlan({ plan, runEnvironment }: NewRun): Plan {
  const texts = plan.steps.map(({ config, when }) => ({ config, when }));
  const { value, sealed } = runEnvironment.seal({ texts, outputs: plan.outputs, settings: plan.settings });
  if (!sealed) return plan;
  const steps = plan.steps.map((step, index) => ({ ...step, ...value.texts[index] }));
  return { ...plan, steps, outputs: value.outputs, settings: value.settings };
}

function draft(request: NewRun, actions: Actions): Draft {
  const { id, plan, priority, startedBy, runEnvironment } = request;
  const named = [plan.outputNeeds, ...plan.steps.map(({ needs }) => needs)].flatMap(({ variables }) => variables);
  const runsPrograms = plan.steps.some(({ action }) => actions.get(action)?.readsEnvironment);
  const inputsJson = stringifyJson(request.inputs);
  const inputs = runEnvironment.seal(request.inputs, inputsJson);
  const storedPlan = sealPlan(request);
  const row: Draft["row"] = {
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

function storeRun(tx: Transaction, engine: Engine, { request, row: drafted, planJson, inputsJson }: Draft): RunHead {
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

/** Stores a run and starts its first steps in one commit. An id that is taken gives the run that has it. */
export function runStarter(engine: Engine): (run: NewRun) => Promise<RunHead> {
  const start = engine.batch(async (tx, drafts: Draft[]) => {
    const stored = await withIds(tx.db).execute({ ids: drafts.map(({ row }) => row.id) });
    return drafts.map(
      (each) =>
        engine.activeRuns.loaded.get(each.row.id)?.row ??
        stored.find(({ id }) => id === each.row.id) ??
        storeRun(tx, engine, each),
    );
  });
  return (run) => start(draft(run, engine.actions));
}
