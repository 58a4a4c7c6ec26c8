import { Script } from "node:vm";
import { systemCode } from "../../api/errors.js";

/** Users' code: a template, a schema or a JSONPath, applied to data. `Input` and `Output` must survive as JSON. */
export interface Job<Input, Output> {
  name: string;
  /** Loads its libraries. A deadline that struck while one was loading would leave it half made. */
  load(): unknown;
  run(input: Input): Output;
}

const WORK = Symbol.for("rigmesh.work");
const callWork = new Script('globalThis[Symbol.for("rigmesh.work")]()');

/** Runs synchronous work, and interrupts it, even inside a regular expression, once `timeoutMs` has passed. */
export function withDeadline<T>(timeoutMs: number, work: () => T): { value: T } | undefined {
  Reflect.set(globalThis, WORK, work);
  try {
    return { value: callWork.runInThisContext({ timeout: timeoutMs, displayErrors: false }) };
  } catch (error) {
    if (systemCode(error) === "ERR_SCRIPT_EXECUTION_TIMEOUT") return undefined;
    throw error;
  } finally {
    Reflect.set(globalThis, WORK, undefined);
  }
}
