import { checkNesting } from "../../api/data.js";
import { RigError } from "../../api/errors.js";
import { formatBytes, LIMITS } from "../../api/limits.js";
import { parseJson, stringifyJson } from "../../base/json.js";
import { mismatches } from "../../platform/files/user-schema.js";
import type { PlanStep } from "./plan.js";
import type { RunEnvironment } from "./run-environment.js";

/** JSON text: as later steps get it, and as it is stored and shown. */
export interface Output {
  json: string;
  masked: string;
}

/** A step's output, or why it has none. */
export type Outcome = Output | RigError;

export const NO_OUTPUT: Output = { json: "null", masked: "null" };

/** A stored config shows only the start of a long value. The whole is in the output that it came from. */
const SHOWN_CHARACTERS = 16_384;

/** The value of `json`, or the start of that text if it is long. */
export function abridged(json: string): unknown {
  if (json.length <= SHOWN_CHARACTERS) return parseJson(json);
  return `${json.slice(0, SHOWN_CHARACTERS)}… (${json.length.toLocaleString("en-US")} characters)`;
}

export function outputTooLarge(): RigError {
  return new RigError(
    "limit_exceeded",
    `The output is over the limit of ${formatBytes(LIMITS.outputBytes)}.`,
    "Write the content to a file and pass on its path instead.",
    { limit: LIMITS.outputBytes, final: true },
  );
}

export function outputOf(value: unknown, { masker }: RunEnvironment): Output {
  const json = stringifyJson(value ?? null);
  if (Buffer.byteLength(json) > LIMITS.outputJsonBytes) throw outputTooLarge();
  checkNesting("output", json);
  return { json, masked: masker.json(value, undefined, json) };
}

/** Throws if the output may not be the step's. */
export function acceptOutput(plan: PlanStep, value: unknown, runEnvironment: RunEnvironment): Output {
  const excused = value === undefined && plan.outputOptional;
  const faults = plan.outputSchema && !excused ? mismatches(plan.outputSchema, value ?? null, "output") : [];
  if (faults.length === 0) return outputOf(value, runEnvironment);
  const message = `The output does not fit its schema: ${faults.join("; ")}.`;
  throw new RigError("schema_mismatch", message, "Correct the output, or the step's `output_schema`.");
}
