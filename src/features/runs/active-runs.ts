import { eq } from "drizzle-orm";
import { RigError } from "../../api/errors.js";
import { PRIORITIES } from "../../api/vocabulary.js";
import type { JsonObject } from "../../base/json.js";
import type { Database } from "../../platform/store/database.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Actions } from "./action.js";
import { Run, type Step, type StepState } from "./run.js";
import { type RunRow, runs, stepId, steps, stepsOf } from "./tables.js";

export function isActive({ status }: Pick<RunRow, "status">): boolean {
  return status === "running" || status === "waiting";
}

export function runNotFound(id: string): RigError {
  const hint = "`rig list` shows the runs. The outputs of an archived one are in `rig state get ID --archived`.";
  return new RigError("run_not_found", `There is no run ${JSON.stringify(id)} on this host.`, hint);
}

/**
 * The active runs, and the only writer of their rows. It changes memory as it stages a row, ahead of the commit, so
 * that the next change in the same commit builds on it. If that commit then fails, `enter` reads those runs anew.
 */
export class ActiveRuns {
  readonly runs = new Map<string, Run>();
  /** Runs that have changed since they were last looked at for steps to start. */
  readonly changed = new Set<Run>();
  /** Runs that have a step ready and need a slot for it, most urgent first. */
  readonly awaitingSlot = new Map(PRIORITIES.map((priority) => [priority, new Set<Run>()]));
  /** Steps with a `dueAt` and no attempt that keeps the time. */
  readonly timed = new Set<Step>();
  readonly waits = new Map<string, Step>();
  slotsTaken = 0;
  #tx: Transaction | undefined;
  /** The runs whose memory may differ from the database. */
  #uncommitted: Set<string> | "all" = "all";

  constructor(private readonly actions: Actions) {}

  /** A commit that was cut off may have landed. */
  forget(): void {
    this.#uncommitted = "all";
  }

  /** Call it in each write before anything else here. It reads nothing unless a commit has failed. */
  async enter(tx: Transaction): Promise<void> {
    if (this.#tx === tx) return;
    const stale = this.#uncommitted;
    for (const id of stale === "all" ? [...this.runs.keys()] : stale) this.#drop(id);
    const rows =
      stale === "all"
        ? [...(await withStatus(tx.db, "running")), ...(await withStatus(tx.db, "waiting"))]
        : (await Promise.all([...stale].map((id) => withId(tx.db, id)))).flat().filter(isActive);
    for (const row of rows) this.#keep(await this.#load(tx.db, row));
    const uncommitted = new Set<string>();
    this.#uncommitted = uncommitted;
    this.#tx = tx;
    tx.afterCommit(() => uncommitted.clear());
  }

  /** Also one that has finished. That one is kept in memory if it is made active again. */
  async find(tx: Transaction, id: string): Promise<Run> {
    const active = this.runs.get(id);
    if (active) return active;
    const [row] = await withId(tx.db, id);
    if (!row) throw runNotFound(id);
    return this.#load(tx.db, row);
  }

  add(tx: Transaction, row: RunRow): Run {
    tx.insert(runs, row);
    const run = new Run(row, this.actions);
    this.#keep(run);
    this.#touch(run);
    return run;
  }

  setRun(tx: Transaction, run: Run, changes: Partial<RunRow>): void {
    tx.update(runs, run.id, changes);
    run.row = { ...run.row, ...changes };
    this.#touch(run);
    if (!isActive(run.row)) this.#drop(run.id);
    else if (!this.runs.has(run.id)) this.#keep(run);
  }

  /** The run must be active. */
  set(tx: Transaction, step: Step, changes: Partial<StepState>, config?: JsonObject | null): void {
    const { run, plan } = step;
    this.#index(step, false);
    run.change(step, { ...step.state, ...changes });
    this.#index(step, true);
    this.#touch(run);
    const id = stepId(run.id, plan.name);
    if (step.stored) tx.update(steps, id, config === undefined ? changes : { ...changes, config });
    else tx.insert(steps, { id, action: plan.action, config, ...step.state });
    step.stored = true;
  }

  #touch(run: Run): void {
    if (this.#uncommitted !== "all") this.#uncommitted.add(run.id);
    this.changed.add(run);
  }

  async #load(db: Database, row: RunRow): Promise<Run> {
    const rows = await db.select().from(steps).where(stepsOf(row.id));
    const states = rows.map(({ id, action, config, ...state }): [string, StepState] => [
      id.slice(row.id.length + 1),
      state,
    ]);
    return new Run(row, this.actions, new Map(states));
  }

  #keep(run: Run): void {
    this.runs.set(run.id, run);
    this.changed.add(run);
    for (const step of run.steps.values()) this.#index(step, true);
  }

  #drop(id: string): void {
    const run = this.runs.get(id);
    if (!run) return;
    this.runs.delete(id);
    this.changed.delete(run);
    this.awaitingSlot.get(run.row.priority)?.delete(run);
    for (const step of run.steps.values()) this.#index(step, false);
  }

  #index(step: Step, present: boolean): void {
    const { status, dueAt, handle } = step.state;
    const waits = status === "running" && step.lane === "wait";
    if (status === "running" && step.lane === "heavy") this.slotsTaken += present ? 1 : -1;
    if (dueAt !== null && (waits || status === "retrying")) this.timed[present ? "add" : "delete"](step);
    if (!waits || handle === null) return;
    if (present) this.waits.set(handle, step);
    else this.waits.delete(handle);
  }
}

function withStatus(db: Database, status: RunRow["status"]): Promise<RunRow[]> {
  return db.select().from(runs).where(eq(runs.status, status)).orderBy(runs.seq);
}

function withId(db: Database, id: string): Promise<RunRow[]> {
  return db.select().from(runs).where(eq(runs.id, id));
}
