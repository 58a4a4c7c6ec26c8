import { inArray } from "drizzle-orm";
import { MIB } from "../../api/limits.js";
import { PRIORITIES } from "../../api/vocabulary.js";
import type { JsonObject } from "../../base/json.js";
import type { Transaction } from "../../platform/store/transaction.js";
import type { Actions } from "./action.js";
import { loadRun, runNotFound } from "./load-run.js";
import type { Run, RunLoad, Step, StepState } from "./run.js";
import { type RunHead, runs, stepId, steps } from "./tables.js";
import type { Vault } from "./vault.js";

/** Beyond this estimate of their size on the heap, runs in which no call is under way are unloaded. */
const LOADED_BYTES = 32 * MIB;

export function isActive({ status }: Pick<RunHead, "status">): boolean {
  return status === "running" || status === "waiting";
}

/** Finds a step whether or not its run is loaded. */
export interface StepRef {
  run: string;
  step: string;
}

/** A step that is due when the clock says so, or when the length of its wait has passed, should the clock go back. */
export interface TimedStep extends StepRef {
  dueAt: number;
  /** On `performance.now()`. */
  deadline: number;
}

/**
 * The active runs, and the only writer of their rows. It changes memory as it stages a row, ahead of the commit, so
 * that the next change in the same commit builds on it. If that commit then fails, `enter` reads those runs anew.
 */
export class ActiveRuns {
  /** Least recently used first. */
  readonly loaded = new Map<string, Run>();
  /** Of runs that have changed since they were last looked at for steps to start. */
  readonly changed = new Set<string>();
  /** Of runs that have a step ready and need a slot for it, most urgent first. */
  readonly awaitingSlot = new Map(PRIORITIES.map((priority) => [priority, new Set<string>()]));
  /** Of runs whose next step needs room for the data that it reads, and how many bytes. */
  readonly awaitingMemory = new Map<string, number>();
  /** Steps with a `dueAt` and no attempt that keeps the time, by `stepId`. */
  readonly timed = new Map<string, TimedStep>();
  /** By handle. */
  readonly waits = new Map<string, StepRef>();
  slotsTaken = 0;
  /** Of the data that running and preparing steps hold. */
  bytesTaken = 0;
  /** With the keys that each has in `timed` and `waits`. */
  readonly #unloaded = new Map<string, { load: RunLoad; keys: string[] }>();
  #loadedBytes = 0;
  #tx: Transaction | undefined;
  /** The runs whose memory may differ from the database. */
  #uncommitted: Set<string> | "all" = "all";

  constructor(
    private readonly actions: Actions,
    private readonly vault: Vault,
  ) {}

  /** A commit that was cut off may have landed. */
  forget(): void {
    this.#uncommitted = "all";
  }

  /** Call it in each write before anything else here. It reads nothing unless a commit has failed. */
  async enter(tx: Transaction): Promise<void> {
    if (this.#tx === tx) return;
    const stale = this.#uncommitted;
    for (const id of stale === "all" ? [...this.loaded.keys(), ...this.#unloaded.keys()] : stale) this.#drop(id);
    for (const id of stale === "all" ? await activeIds(tx) : stale) {
      const run = await loadRun(tx.db, this.vault, this.actions, id);
      if (run && isActive(run.row)) this.#keep(tx, run);
      this.unloadIdle();
    }
    const uncommitted = new Set<string>();
    this.#uncommitted = uncommitted;
    this.#tx = tx;
    tx.afterCommit(() => uncommitted.clear());
  }

  /** Undefined unless it is active. Do not keep it past a call of `unloadIdle`. */
  async get(tx: Transaction, id: string): Promise<Run | undefined> {
    let run = this.loaded.get(id);
    if (!run && this.#unloaded.has(id)) {
      run = await loadRun(tx.db, this.vault, this.actions, id);
      this.#unloaded.delete(id);
      this.#loadedBytes += run?.heapBytes ?? 0;
    }
    this.loaded.delete(id);
    if (run) this.loaded.set(id, run);
    return run;
  }

  /** Also one that has finished. That one is kept in memory if it is made active again. */
  async find(tx: Transaction, id: string): Promise<Run> {
    const run = (await this.get(tx, id)) ?? (await loadRun(tx.db, this.vault, this.actions, id));
    if (!run) throw runNotFound(id);
    return run;
  }

  /** What each active run is at. */
  loads(): RunLoad[] {
    return [...this.loaded.values(), ...this.#unloaded.values()].map(({ load }) => load);
  }

  /** The caller stages its row. */
  add(tx: Transaction, run: Run): void {
    this.#keep(tx, run);
    this.#touch(run);
  }

  setRun(tx: Transaction, run: Run, changes: Partial<RunHead>): void {
    tx.update(runs, run.id, changes);
    run.row = { ...run.row, ...changes };
    this.#touch(run);
    if (!isActive(run.row)) this.#drop(run.id);
    else if (!this.loaded.has(run.id)) this.#keep(tx, run);
  }

  /** The run must be active. */
  set(tx: Transaction, step: Step, changes: Partial<StepState>, config?: JsonObject | null): void {
    const { run, plan } = step;
    this.#unindex(step);
    run.change(step, { ...step.state, ...changes });
    this.#index(tx, step);
    this.#touch(run);
    const id = stepId(run.id, plan.name);
    if (step.stored) tx.update(steps, id, config === undefined ? changes : { ...changes, config });
    else tx.insert(steps, { id, action: plan.action, config, ...step.state });
    step.stored = true;
  }

  /** Keeps of the least recently used runs only what finds them again. */
  unloadIdle(): void {
    for (const run of this.loaded.values()) {
      if (this.#loadedBytes <= LOADED_BYTES || this.loaded.size === 1) return;
      if (run.busy) continue;
      const open = run.having("running", "retrying");
      const keys = open.flatMap(({ plan, state }) => [stepId(run.id, plan.name), state.handle ?? []].flat());
      this.#unloaded.set(run.id, { load: frozen(run.load), keys });
      this.loaded.delete(run.id);
      this.#loadedBytes -= run.heapBytes;
    }
  }

  #touch(run: Run): void {
    if (this.#uncommitted !== "all") this.#uncommitted.add(run.id);
    this.changed.add(run.id);
  }

  #keep(tx: Transaction, run: Run): void {
    this.loaded.set(run.id, run);
    this.#loadedBytes += run.heapBytes;
    this.changed.add(run.id);
    for (const step of run.steps.values()) this.#index(tx, step);
  }

  #drop(id: string): void {
    const run = this.loaded.get(id);
    this.#loadedBytes -= run?.heapBytes ?? 0;
    for (const step of run?.steps.values() ?? []) this.#unindex(step);
    for (const key of this.#unloaded.get(id)?.keys ?? [])
      for (const index of [this.timed, this.waits]) index.delete(key);
    const indexes = [this.loaded, this.#unloaded, this.changed, this.awaitingMemory, ...this.awaitingSlot.values()];
    for (const index of indexes) index.delete(id);
  }

  #index({ now }: Transaction, step: Step): void {
    const { status, dueAt, waitMs, handle } = step.state;
    const isCall = status === "running" && step.lane !== "wait";
    if (isCall) this.#count(step, 1);
    if (isCall || (status !== "running" && status !== "retrying")) return;
    const ref = { run: step.run.id, step: step.plan.name };
    if (status === "running" && handle !== null) this.waits.set(handle, ref);
    if (dueAt === null) return;
    const deadline = performance.now() + Math.min(dueAt - now, waitMs ?? Number.POSITIVE_INFINITY);
    this.timed.set(stepId(ref.run, ref.step), { ...ref, dueAt, deadline });
  }

  #unindex(step: Step): void {
    const { status, dueAt, handle } = step.state;
    if (status === "running" && step.lane !== "wait") this.#count(step, -1);
    if (status === "running" && handle !== null) this.waits.delete(handle);
    if (dueAt !== null) this.timed.delete(stepId(step.run.id, step.plan.name));
  }

  #count({ lane, heldBytes }: Step, sign: number): void {
    if (lane === "heavy") this.slotsTaken += sign;
    this.bytesTaken += sign * heldBytes;
  }
}

/** A copy that does not keep the run in memory. */
function frozen({ openSteps, ...figures }: RunLoad): RunLoad {
  const names = openSteps();
  return { ...figures, openSteps: () => names };
}

async function activeIds({ db }: Transaction): Promise<string[]> {
  const active = inArray(runs.status, ["running", "waiting"]);
  return (await db.select({ id: runs.id }).from(runs).where(active).orderBy(runs.seq)).map(({ id }) => id);
}
