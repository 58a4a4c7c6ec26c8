import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { type ErrorJson, RigError, systemCode } from "../../api/errors.js";
import { LIMITS } from "../../api/limits.js";
import { mutex } from "../../base/mutex.js";
import { programPath } from "../../base/programs.js";

const HEAP_MB = 512;
const IDLE_MS = 2000;

export type JobOutcome<Output = unknown> = { value: Output } | { failure: ErrorJson };

export function tooSlow(what: string): RigError {
  return new RigError(
    "limit_exceeded",
    `The ${what} was stopped: it may take ${LIMITS.userCodeMs / 1000} s and ${HEAP_MB} MB.`,
    "Simplify it, or give it less data. Loops inside loops, and patterns with a repeat inside a repeat, are the usual causes.",
    { limit: LIMITS.userCodeMs, final: true },
  );
}

/** A thread that runs jobs one at a time, and exists only while it has some. */
export class JobThread {
  readonly #exclusive = mutex();
  #worker: Worker | undefined;
  #idle: NodeJS.Timeout | undefined;

  /** Resolves to the JSON of a `JobOutcome`, and never rejects. */
  run(name: string, inputJson: string): Promise<string> {
    return this.#exclusive(async () => {
      clearTimeout(this.#idle);
      try {
        this.#worker ??= new Worker(programPath("user-code"), { resourceLimits: { maxOldGenerationSizeMb: HEAP_MB } });
        this.#worker.postMessage({ name, inputJson });
        const [outcome] = await once(this.#worker, "message");
        this.#idle = setTimeout(() => this.#end(), IDLE_MS).unref();
        return outcome;
      } catch (error) {
        this.#end();
        const outOfMemory = systemCode(error) === "ERR_WORKER_OUT_OF_MEMORY";
        return JSON.stringify({ failure: outOfMemory ? tooSlow(name) : RigError.from(error) });
      }
    });
  }

  #end(): void {
    void this.#worker?.terminate();
    this.#worker = undefined;
  }
}
