import { RigError } from "../../api/errors.js";
import { checkSize } from "../../api/limits.js";
import { inputJson } from "../../api/work.js";
import { parseJson } from "../../base/json.js";
import { mismatches, unusable } from "../../platform/files/user-schema.js";
import type { SeatEntry } from "../seats/directory.js";
import type { ItemRow } from "./tables.js";

/** A result schema as a peer sent it. */
export function parseSchema(json: string): Record<string, unknown> {
  checkSize("result schema", json);
  const value: unknown = JSON.parse(inputJson(json));
  const schema = typeof value === "object" && value !== null ? { ...value } : undefined;
  const fault = schema ? unusable(schema) : "it is not an object";
  if (schema && fault === undefined) return schema;
  throw new RigError("invalid_argument", `The result schema cannot be used: ${fault}.`, "Correct the `output_schema`.");
}

export function checkInput({ body, destination }: ItemRow, { inputSchema }: SeatEntry): void {
  const faults = inputSchema ? mismatches(inputSchema, JSON.parse(inputJson(body)), "input") : [];
  if (faults.length === 0) return;
  throw new RigError(
    "schema_mismatch",
    `The body does not fit the input schema of ${destination}: ${faults.join("; ")}.`,
    "Correct the body, or the member's `input_schema`.",
  );
}

/** A result must fit both what the item asks for and what its seat promises. */
export function checkResult({ id, result, resultSchema }: ItemRow, seat: SeatEntry | undefined): void {
  for (const schema of [resultSchema, seat?.outputSchema]) {
    const faults = schema ? mismatches(schema, parseJson(result ?? "null"), "result") : [];
    if (faults.length === 0) continue;
    throw new RigError(
      "schema_mismatch",
      `The result does not fit its schema: ${faults.join("; ")}.`,
      `The item is still open. Give a result that fits with \`rig queue done ${id} --result JSON\`.`,
      { schema },
    );
  }
}
