import type { Address } from "../../api/names.js";
import type { Priority } from "../../api/vocabulary.js";
import type { JsonObject } from "../../base/json.js";
import { anyOf, prepared } from "../../platform/store/database.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Engine } from "./engine.js";
import type { Plan } from "./plan.js";
import type { RunEnvironment } from "./run-environment.js";
import { type RunRow, runs } from "./tables.js";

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

type Draft = Omit<RunRow, "seq" | "cursor" | "startedAt">;

const withIds = prepared((db) => db.select().from(runs).where(anyOf(runs.id, "ids")));

/** The plan and inputs as they may be stored. Names stay as they are, even one that happens to equal a secret. */
export function sealRun({ plan, inputs, runEnvironment }: NewRun): Pick<RunRow, "plan" | "inputs" | "sealed"> {
  const texts = plan.steps.map(({ config, when }) => ({ config, when }));
  const { value, sealed } = runEnvironment.seal({ inputs, texts, outputs: plan.outputs, settings: plan.settings });
  if (!sealed) return { plan, inputs, sealed };
  const steps = plan.steps.map((step, index) => ({ ...step, ...value.texts[index] }));
  return { plan: { ...plan, steps, outputs: value.outputs, settings: value.settings }, inputs: value.inputs, sealed };
}

function draft(run: NewRun): Draft {
  const { id, plan, priority, startedBy, runEnvironment } = run;
  const needed = [plan.outputNeeds, ...plan.steps.map(({ needs }) => needs)].flatMap(({ variables }) => variables);
  return {
    id,
    name: plan.name,
    file: plan.file,
    priority,
    sourceSeat: startedBy.seat,
    sourceHost: startedBy.host,
    stepCount: plan.steps.length,
    ...sealRun(run),
    fingerprints: runEnvironment.fingerprints(new Set([...needed, ...runEnvironment.ambient])),
    status: "running",
    outputs: null,
    error: null,
    finishedAt: null,
    dismissed: false,
  };
}

/** Stores a run and starts its first steps in one commit. An id that is taken gives the run that has it. */
export function runStarter(engine: Engine): (run: NewRun) => Promise<RunRow> {
  const start = engine.batch(async (tx, orders: Array<{ row: Draft; order: NewRun }>) => {
    const stored = await withIds(tx.db).execute({ ids: orders.map(({ row }) => row.id) });
    return orders.map(({ row, order }) => {
      const known = engine.activeRuns.runs.get(row.id)?.row ?? stored.find(({ id }) => id === row.id);
      if (known) return known;
      const seq = tx.seq();
      const run = engine.activeRuns.add(tx, { ...row, seq, cursor: seq, startedAt: tx.now });
      order.alongside?.(tx);
      engine.environments.set(row.id, order.runEnvironment);
      engine.transitions.announce(tx, run, "started");
      return run.row;
    });
  });
  return (run) => start({ row: draft(run), order: run });
}
