import { randomUUID } from "node:crypto";
import { RigError } from "../../api/errors.js";
import { LIMITS, MIB } from "../../api/limits.js";
import type { Log } from "../../base/log.js";
import { Loop } from "../../base/loop.js";
import { NotReady } from "../../base/not-ready.js";
import { explain, outage } from "../../platform/store/database.js";
import type { Transaction } from "../../platform/store/transaction.js";
import { finishTasks } from "../state/lifetime.js";
import { isActive } from "./active-runs.js";
import type { Engine } from "./engine.js";
import { NO_OUTPUT } from "./output.js";
import { bytesRead, prepare, renderOutputs } from "./prepare.js";
import type { Run, Step } from "./run.js";
import type { RunHead } from "./tables.js";
import { storedError } from "./transitions.js";

/** Of the inputs and outputs that running steps have read. A step that reads more than this runs alone among them. */
const READ_BYTES = 32 * MIB;
/** A step that reads no more than this is not counted, and never waits for room. */
const SMALL_READ_BYTES = 256 * 1024;

/** Starts the steps that a write has made ready, in that write's commit, and ends the runs that have none left. */
export class Dispatcher {
  /** The launch ids of attempts whose commit has not been seen to land, and whose work has thus not begun. */
  readonly unlaunched = new Set<string>();
  /** The runs whose slow template or schema has become ready. */
  readonly #prepared = new Set<string>();
  readonly #resumption: Loop;
  #dispatching = false;
  #stopping = false;

  constructor(
    private readonly engine: Engine,
    log: Log,
  ) {
    this.#resumption = new Loop("slow templates", log, () =>
      engine.write(() => {
        for (const id of this.#prepared) engine.activeRuns.changed.add(id);
        this.#prepared.clear();
      }),
    );
  }

  /** No further step starts. */
  stop(): Promise<void> {
    this.#stopping = true;
    return this.#resumption.stop();
  }

  async dispatch(tx: Transaction): Promise<void> {
    // An action's `begin` may come back here through the queue. The loop below then sees what that changed.
    if (this.#dispatching) return;
    this.#dispatching = true;
    try {
      const finished: string[] = [];
      const { changed } = this.engine.activeRuns;
      do for (const id of changed) if (await this.#advance(tx, id)) finished.push(id);
      while (!this.#stopping && (this.#wakeForMemory() || (await this.#fillSlot(tx))));
      if (finished.length > 0) await finishTasks(tx, finished);
    } finally {
      this.#dispatching = false;
    }
  }

  /** Starts all of a run's steps that need no slot. Resolves to whether the run has ended. */
  async #advance(tx: Transaction, id: string): Promise<boolean> {
    const { activeRuns } = this.engine;
    const run = await activeRuns.get(tx, id);
    while (run && !this.#stopping) {
      const step = run.next("wait") ?? this.#ifRoom(run.next("light"));
      if (!step) break;
      await this.#start(tx, step);
    }
    if (run) await this.#conclude(tx, run);
    activeRuns.changed.delete(id);
    if (run && isActive(run.row) && run.next("heavy")) activeRuns.awaitingSlot.get(run.row.priority)?.add(id);
    activeRuns.unloadIdle();
    return run !== undefined && !isActive(run.row);
  }

  /** Runs of one priority take turns. Resolves to whether a step was taken up. */
  async #fillSlot(tx: Transaction): Promise<boolean> {
    const { activeRuns } = this.engine;
    if (activeRuns.slotsTaken >= LIMITS.stepsAtOnce) return false;
    for (const ids of activeRuns.awaitingSlot.values()) {
      for (const id of ids) {
        ids.delete(id);
        const step = this.#ifRoom((await activeRuns.get(tx, id))?.next("heavy"));
        if (step) return this.#start(tx, step).then(() => true);
        activeRuns.unloadIdle();
      }
    }
    return false;
  }

  #hasRoom(bytes: number): boolean {
    const { bytesTaken } = this.engine.activeRuns;
    return bytes === 0 || bytesTaken === 0 || bytesTaken + bytes <= READ_BYTES;
  }

  /** The step, if there is room for what it reads. Otherwise its run waits for that. */
  #ifRoom(step: Step | undefined): Step | undefined {
    if (!step) return undefined;
    const bytes = bytesRead(step);
    step.heldBytes = bytes > SMALL_READ_BYTES ? bytes : 0;
    if (this.#hasRoom(step.heldBytes)) return step;
    this.engine.activeRuns.awaitingMemory.set(step.run.id, bytes);
    return undefined;
  }

  #wakeForMemory(): boolean {
    const { awaitingMemory, changed } = this.engine.activeRuns;
    const [first] = awaitingMemory;
    if (!first || !this.#hasRoom(first[1])) return false;
    awaitingMemory.delete(first[0]);
    changed.add(first[0]);
    return true;
  }

  async #start(tx: Transaction, step: Step): Promise<void> {
    const { transitions, attempts, data } = this.engine;
    const { action } = step;
    const launchId = randomUUID();
    try {
      const prepared = await prepare(tx.db, data, step, launchId);
      if (!prepared) return transitions.complete(tx, step, NO_OUTPUT, "skipped");
      const { start, storedConfig, timeoutMs } = prepared;
      const handle = "begin" in action ? await action.begin(tx, start) : null;
      transitions.begin(tx, step, { launchId, handle }, timeoutMs, storedConfig);
      if ("begin" in action) return;
      this.unlaunched.add(launchId);
      tx.afterCommit(() => {
        this.unlaunched.delete(launchId);
        if (step.isRunning(launchId)) attempts.launch(step, start, timeoutMs, (call) => action.run(call));
      });
    } catch (thrown) {
      if (thrown instanceof NotReady) this.#comeBack(step.run, thrown, step);
      else transitions.settle(tx, step, failureOnly(thrown));
    }
  }

  /** Looks at the run again when its slow template or schema is ready. Its other steps go on meanwhile. */
  #comeBack(run: Run, { ready }: NotReady, step?: Step): void {
    const { activeRuns } = this.engine;
    // The other thread's queue holds a copy of what the step reads.
    const heldBytes = step?.heldBytes ?? 0;
    activeRuns.bytesTaken += heldBytes;
    if (step) {
      run.preparing.add(step);
      activeRuns.changed.add(run.id);
    }
    void ready.then(() => {
      activeRuns.bytesTaken -= heldBytes;
      if (step) run.preparing.delete(step);
      this.#prepared.add(run.id);
      this.#resumption.wake();
    });
  }

  /** Gives a run in which nothing more can start at once the status that its steps add up to. */
  async #conclude(tx: Transaction, run: Run): Promise<void> {
    const { count, ready, halted } = run;
    const more = count.retrying + ready.wait.size + ready.light.size + ready.heavy.size;
    const { transitions, data } = this.engine;
    if (run.failedWithOpenWaits) {
      if (run.row.status !== "waiting") transitions.setRun(tx, run, "waiting", { error: firstError(run, "failed") });
    } else if (count.running > 0 || (more > 0 && !halted)) {
      if (run.row.status !== "running") transitions.setRun(tx, run, "running");
    } else if (count.waiting > 0 && !halted) {
      if (run.row.status !== "waiting") transitions.setRun(tx, run, "waiting", { error: firstError(run, "waiting") });
    } else if (count.failed > 0) {
      const error = firstError(run, "failed");
      for (const step of run.having("retrying", "waiting")) transitions.close(tx, step, "failed");
      transitions.setRun(tx, run, "failed", { error });
    } else {
      try {
        transitions.setRun(tx, run, "succeeded", { outputs: await renderOutputs(tx.db, data, run) });
      } catch (thrown) {
        if (thrown instanceof NotReady) return this.#comeBack(run, thrown);
        const error = storedError(failureOnly(thrown), run.environment.masker);
        const status = error.error === "variable_missing" ? "waiting" : "failed";
        if (run.row.status !== status) transitions.setRun(tx, run, status, { error });
      }
    }
  }
}

/** Only an outage may fail the commit. Anything else would fail it each time, and with it every other run. */
function failureOnly(thrown: unknown): RigError {
  if (outage(thrown)) throw thrown;
  return RigError.from(explain(thrown));
}

function firstError(run: Run, status: "failed" | "waiting"): RunHead["error"] {
  const [step] = run.having(status);
  const error = step?.state.error;
  return error ? { ...error, message: `${step.plan.name}: ${error.message}`, step: step.plan.name } : null;
}
