import { setFlagsFromString } from "node:v8";
import type { ValidateFunction } from "ajv";
import { messageOf } from "../../api/errors.js";
import { doublesFor } from "../../base/as-doubles.js";
import { BoundedCache } from "../../base/bounded-cache.js";
import { type JsonObject, stringifyJson } from "../../base/json.js";
import { runBounded } from "../user-code/bounded.js";
import type { Job } from "../user-code/deadline.js";
import { loadAjv } from "./libraries.cjs";
import { hasRefLoop } from "./ref-loop.js";
import { schemaFault } from "./validate.js";

const MOST_MISMATCHES = 20;
const ENDLESS = "a $ref leads back to itself without going into a property or an item";
/** Without these, a short schema is checked in a time that the value's size bounds. */
const MAY_BE_SLOW = /"(pattern|patternProperties|uniqueItems|\$ref)":/;
const SHORT_SCHEMA = 2000;
const compiled = new BoundedCache<string, ValidateFunction>(200);

/**
 * A pattern such as `^(\w+\s?)*$` takes for ever on a sentence that it does not match. V8 can finish such a match in
 * linear time, but not under the `u` flag, so that is left out wherever it changes nothing.
 */
function compilePattern(source: string, flags: string): { test(text: string): boolean; toString(): string } {
  const unicode = new RegExp(source, flags);
  if (/\\[pPu]|[\ud800-\udfff]/.test(source)) return unicode;
  setFlagsFromString("--enable-experimental-regexp-engine-on-excessive-backtracks");
  const plain = new RegExp(source);
  return {
    test: (text) => (/[\ud800-\udfff]/.test(text) ? unicode : plain).test(text),
    toString: () => String(unicode),
  };
}

/** An Ajv keeps all it has compiled, so each schema gets its own, and both are forgotten together. */
function validator(key: string): ValidateFunction {
  const known = compiled.get(key);
  if (known) return known;
  const { $schema: _draft, $async: _async, ...schema } = JSON.parse(key);
  const options = { allErrors: true, strict: false, meta: false, validateSchema: false, validateFormats: false };
  const code = { regExp: Object.assign(compilePattern, { code: "compilePattern" }) };
  return compiled.set(key, new (loadAjv().Ajv)({ ...options, code, ownProperties: true }).compile(schema));
}

/** Why a user's schema cannot be used, if it cannot. */
export function unusable(schema: JsonObject): string | undefined {
  try {
    const json = stringifyJson(schema);
    const fault = schemaFault(JSON.parse(json)) ?? (hasRefLoop(schema) ? ENDLESS : undefined);
    if (fault === undefined) validator(json);
    return fault;
  } catch (error) {
    return error instanceof RangeError ? ENDLESS : messageOf(error);
  }
}

export const SCHEMA_JOB: Job<{ schema: JsonObject; value: unknown; subject: string }, string[]> = {
  name: "schema check",
  load: loadAjv,
  run({ schema, value, subject }) {
    const asDoubles = doublesFor(schema, value);
    const fits = validator(JSON.stringify(asDoubles(schema)));
    try {
      if (fits(asDoubles(value))) return [];
    } catch (error) {
      // A loop by way of an `$id` shows only here.
      if (error instanceof RangeError) return [`${subject} cannot be checked, as in the schema ${ENDLESS}`];
      throw error;
    }
    return (fits.errors ?? []).slice(0, MOST_MISMATCHES).map(({ instancePath, keyword, params, message }) => {
      const path = subject + instancePath.replaceAll("/", ".");
      if (keyword === "required") return `${path}.${params.missingProperty} is missing`;
      if (keyword === "additionalProperties") return `${path}.${params.additionalProperty} is not allowed`;
      return keyword === "enum" ? `${path} must be one of ${params.allowedValues.join(", ")}` : `${path} ${message}`;
    });
  },
};

/**
 * The ways in which `value`, called `subject`, breaks `schema`. Nothing is coerced, and no value is quoted. It may throw
 * `NotReady`, and refuses a check that passes its deadline.
 */
export function mismatches(schema: JsonObject, value: unknown, subject: string): string[] {
  const source = stringifyJson(schema);
  const input = { schema, value, subject };
  const quick = source.length <= SHORT_SCHEMA && !MAY_BE_SLOW.test(source);
  return quick ? SCHEMA_JOB.run(input) : runBounded(SCHEMA_JOB, source, input);
}
