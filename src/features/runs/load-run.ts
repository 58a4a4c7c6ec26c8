import { eq, sql } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import { parseJson } from "../../base/json.js";
import type { Database } from "../../platform/store/database.js";
import type { Actions } from "./action.js";
import { recoverEnvironment } from "./fingerprints.js";
import type { Plan } from "./plan.js";
import { Run, type StepState } from "./run.js";
import { RunEnvironment } from "./run-environment.js";
import { RUN_HEAD, runs, STEP_STATE, steps, stepsOf } from "./tables.js";
import { entryId, type Vault } from "./vault.js";

export function runNotFound(id: string): RigError {
  const hint = "`rig list` shows the runs. The outputs of an archived one are in `rig state get ID --archived`.";
  return new RigError("run_not_found", `There is no run ${JSON.stringify(id)} on this host.`, hint);
}

const SIZES = { plan: sql<number>`octet_length(plan)`, inputs: sql<number>`octet_length(inputs)` };

/** A run as the engine holds it: with its plan, steps and values, and without its inputs and outputs. */
export async function loadRun(db: Database, vault: Vault, actions: Actions, id: string): Promise<Run | undefined> {
  const [found] = await db.select({ row: RUN_HEAD, sizes: SIZES }).from(runs).where(eq(runs.id, id));
  if (!found) return undefined;
  const { row, sizes } = found;
  const stored = await db.select(STEP_STATE).from(steps).where(stepsOf(id));
  const states = new Map(stored.map(({ id: key, ...state }): [string, StepState] => [key.slice(id.length + 1), state]));
  const values = await vault.read(db, entryId(id, "#values"));
  const whole = row.sealed ? await vault.read(db, entryId(id, "#plan")) : undefined;
  const environment = values ? new RunEnvironment(id, JSON.parse(values)) : recoverEnvironment(row, []);
  const plan = whole ? parseJson<Plan>(whole) : row.plan;
  return new Run({ ...row, plan }, actions, { environment, sizes, planSealed: row.sealed && !whole, states });
}
