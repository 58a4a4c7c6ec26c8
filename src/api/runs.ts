import { RigError } from "./errors.js";

export const RUN_STATUSES = ["running", "waiting", "succeeded", "failed", "canceled"] as const;
export type RunStatus = (typeof RUN_STATUSES)[number];

/** `retrying` waits for its next attempt, and `waiting` for a person. */
export type StepStatus =
  "pending" | "running" | "retrying" | "waiting" | "succeeded" | "skipped" | "failed" | "canceled";

/** A step's input is the run's inputs (null), one step's output, or an object whose fields are steps' outputs. */
export type InputSource = null | string | Record<string, string>;

export function stepsIn(source: InputSource): string[] {
  return typeof source === "string" ? [source] : Object.values(source ?? {});
}

export function assembleInput(source: InputSource, inputs: unknown, outputOf: (step: string) => unknown): unknown {
  if (source === null) return inputs;
  if (typeof source === "string") return outputOf(source) ?? null;
  return Object.fromEntries(Object.entries(source).map(([field, step]) => [field, outputOf(step) ?? null]));
}

/** Who writes a task's log. */
export const LOG_KINDS = ["step", "worker"] as const;
export type LogKind = (typeof LOG_KINDS)[number];

/** `retryAfterMs` sets the wait before the next attempt, and `final` says that another would fail alike. */
export function stepFailure(
  message: string,
  hint: string,
  fields: { retryAfterMs?: number | undefined; final?: boolean } = {},
): RigError {
  return new RigError("step_failed", message, hint, fields);
}
