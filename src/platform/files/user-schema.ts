import type { ValidateFunction } from "ajv";
import { messageOf } from "../../api/errors.js";
import { BoundedCache } from "../../base/bounded-cache.js";
import { loadAjv } from "./libraries.cjs";
import { schemaFault } from "./validate.js";

type JsonObject = Record<string, unknown>;

const MOST_MISMATCHES = 20;
const compiled = new BoundedCache<string, ValidateFunction>(200);

/** An Ajv keeps all it has compiled, so each schema gets its own, and both are forgotten together. */
function validator({ $schema: _draft, $async: _async, ...schema }: JsonObject): ValidateFunction {
  const key = JSON.stringify(schema);
  const options = { allErrors: true, strict: false, meta: false, validateSchema: false, validateFormats: false };
  return (
    compiled.get(key) ?? compiled.set(key, new (loadAjv().Ajv)({ ...options, ownProperties: true }).compile(schema))
  );
}

/** Why a user's schema cannot be used, if it cannot. */
export function unusable(schema: JsonObject): string | undefined {
  try {
    const fault = schemaFault(schema);
    if (fault === undefined) validator(schema);
    return fault;
  } catch (error) {
    return messageOf(error);
  }
}

/** The ways in which `value`, called `subject`, breaks `schema`. Nothing is coerced, and no value is quoted. */
export function mismatches(schema: JsonObject, value: unknown, subject: string): string[] {
  const fits = validator(schema);
  if (fits(value)) return [];
  return (fits.errors ?? []).slice(0, MOST_MISMATCHES).map(({ instancePath, keyword, params, message }) => {
    const path = subject + instancePath.replaceAll("/", ".");
    if (keyword === "required") return `${path}.${params.missingProperty} is missing`;
    if (keyword === "additionalProperties") return `${path}.${params.additionalProperty} is not allowed`;
    return keyword === "enum" ? `${path} must be one of ${params.allowedValues.join(", ")}` : `${path} ${message}`;
  });
}
