import { RigError } from "../../api/errors.js";
import { formatBytes, LIMITS } from "../../api/limits.js";
import { mismatches } from "../../platform/files/user-schema.js";
import type { Step } from "./run.js";
import type { RunEnvironment } from "./run-environment.js";

/** A value in a stored config is there to be recognised. Its whole is in the output that it came from. */
const SHOWN_CHARACTERS = 16_384;

/** The value of `json`, or the start of that text if it is long. */
export function abridged(json: string): unknown {
  if (json.length <= SHOWN_CHARACTERS) return JSON.parse(json);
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

/** An output as masked JSON text. */
export function storable(value: unknown, { masker }: RunEnvironment): string {
  const json = masker.json(value);
  if (Buffer.byteLength(json) > LIMITS.outputJsonBytes) throw outputTooLarge();
  return json;
}

/** A step's output as it is stored. It throws if the output may not be the step's. */
export function acceptOutput({ plan }: Step, value: unknown, runEnvironment: RunEnvironment): string {
  const excused = value === undefined && plan.outputOptional;
  const faults = plan.outputSchema && !excused ? mismatches(plan.outputSchema, value ?? null, "output") : [];
  if (faults.length === 0) return storable(value, runEnvironment);
  const message = `The output does not fit its schema: ${faults.join("; ")}.`;
  throw new RigError("schema_mismatch", message, "Correct the output, or the step's `output_schema`.");
}
