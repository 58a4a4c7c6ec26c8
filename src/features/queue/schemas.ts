import { parseUserJson, tooDeep } from "../../api/data.js";
import { RigError } from "../../api/errors.js";
import { checkSize, LIMITS } from "../../api/limits.js";
import { inputOf, isJson } from "../../api/work.js";
import { isObject, nestsDeeperThan } from "../../base/json.js";
import { mismatches, unusable } from "../../platform/files/user-schema.js";
import type { SeatEntry } from "../seats/directory.js";
import type { ItemRow } from "./tables.js";

/** A result schema as a peer sent it. */
export function parseSchema(json: string): Record<string, unknown> {
  checkSize("result schema", json);
  const value = parseUserJson("result schema", json);
  const schema = isObject(value) ? value : undefined;
  const fault = schema ? unusable(schema) : "it is not an object";
  if (schema && fault === undefined) return schema;
  throw new RigError("invalid_argument", `The result schema cannot be used: ${fault}.`, "Correct the `output_schema`.");
}

/** A body is only text, unless it is JSON and its seat reads it as such. */
export function checkInput({ body, destination }: ItemRow, { inputSchema, runtime }: SeatEntry): void {
  if ((inputSchema || runtime === "worker") && nestsDeeperThan(body, LIMITS.dataNesting) && isJson(body))
    throw tooDeep("body");
  const faults = inputSchema ? mismatches(inputSchema, inputOf(body), "input") : [];
  if (faults.length === 0) return;
  throw new RigError(
    "schema_mismatch",
    `The body does not fit the input schema of ${destination}: ${faults.join("; ")}.`,
    "Correct the body, or the member's `input_schema`.",
  );
}

/** A result must fit both what the item asks for and what its seat promises. */
export function checkResult({ id, resultSchema }: ItemRow, result: () => unknown, seat: SeatEntry | undefined): void {
  for (const schema of [resultSchema, seat?.outputSchema]) {
    const faults = schema ? mismatches(schema, result(), "result") : [];
    if (faults.length === 0) continue;
    throw new RigError(
      "schema_mismatch",
      `The result does not fit its schema: ${faults.join("; ")}.`,
      `The item is still open. Give a result that fits with \`rig queue done ${id} --result JSON\`.`,
      { schema },
    );
  }
}
