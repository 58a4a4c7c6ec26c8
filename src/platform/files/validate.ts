import type { Ajv, ErrorObject, ValidateFunction } from "ajv";
import { ensure } from "../../base/collections.js";
import { nearest } from "../../base/nearest.js";
import { pointerPath } from "./json-pointer.js";
import { loadAjv } from "./libraries.cjs";
import type { DataPath, Schema } from "./schema.js";
import { usedSchema } from "./used-schema.js";

export interface Violation {
  path: DataPath;
  message: string;
  hint: string;
}

const KINDS: Record<string, string> = {
  object: "a map of keys and values",
  array: "a list",
  string: "text",
  number: "a number",
  integer: "a whole number",
  boolean: "true or false",
  null: "empty",
};

const MOST_COMPILED = 100;

let instance: Ajv | undefined;
/** By the schema's JSON. */
const compiled = new Map<string, ValidateFunction>();

/** A file is checked once, so compiling fast matters most. */
function ajv(): Ajv {
  instance ??= new (loadAjv().Ajv)({
    allErrors: true,
    verbose: true,
    strict: false,
    validateSchema: false,
    ownProperties: true,
    code: { optimize: false },
  });
  return instance;
}

function checkFor(schema: Schema): ValidateFunction {
  // An Ajv holds on to all that it has compiled.
  if (compiled.size >= MOST_COMPILED) {
    compiled.clear();
    instance = undefined;
  }
  return ensure(compiled, JSON.stringify(schema), () => ajv().compile(schema));
}

/**
 * Lists what breaks the schema. Each faulty part is then cut out of `data`, up to the nearest optional key, so that
 * the caller can go on to check the rest. If a required part has to go, no data is left.
 */
export function validate<T>(data: unknown, schema: Schema): { data?: T; violations: Violation[] } {
  const fits = checkFor(usedSchema(schema, [data])) as ValidateFunction<T>;
  let violations: Violation[] | undefined;
  while (!fits(data)) {
    const errors = causes(fits.errors ?? []);
    violations ??= errors.map(describe);
    if (!errors.map((error) => cut(data, pathOf(error))).includes(true)) return { violations };
  }
  return { data, violations: violations ?? [] };
}

/** Why a schema that a user wrote is not a JSON Schema, if it is not. It is judged as draft 7. */
export function schemaFault({ $schema: _draft, ...schema }: Record<string, unknown>): string | undefined {
  if (ajv().validateSchema(schema)) return undefined;
  return ajv().errorsText(ajv().errors?.slice(0, 1), { dataVar: "schema" });
}

/** The forms of an `anyOf` differ in type, so a fault inside a map or a list is in the form that was meant. */
const OF_ANOTHER_FORM = /\/anyOf\/\d+\/(?!(properties|additionalProperties|items)\/|required$)/;

/** Leaves out errors that only sum up others, and those that only tell the forms of an `anyOf` apart. */
function causes(errors: ErrorObject[]): ErrorObject[] {
  const found: ErrorObject[] = [];
  for (const error of errors) {
    const { keyword, schemaPath, instancePath } = error;
    const last = found.at(-1);
    const sumsUpLast =
      last?.schemaPath.startsWith(`${schemaPath}/`) && `${last.instancePath}/`.startsWith(`${instancePath}/`);
    if (keyword !== "if" && keyword !== "propertyNames" && !sumsUpLast && !OF_ANOTHER_FORM.test(schemaPath))
      found.push(error);
  }
  return found;
}

function pathOf({ instancePath, propertyName }: ErrorObject): string[] {
  const path = pointerPath(instancePath);
  return propertyName === undefined ? path : [...path, propertyName];
}

/** Deletes the last key on `path`. Items are never taken out of a list, which would shift the places of the rest. */
function cut(value: unknown, [step, ...rest]: string[]): boolean {
  if (step === undefined || typeof value !== "object" || value === null) return false;
  const child: unknown = Reflect.get(value, step);
  if (!Object.hasOwn(value, step) || cut(child, rest)) return true;
  return !Array.isArray(value) && Reflect.deleteProperty(value, step);
}

function describe(error: ErrorObject): Violation {
  const { keyword, params, parentSchema, data } = error;
  const path = pathOf(error);
  const key = path.findLast((step) => !/^\d+$/.test(step));
  const subject = key === undefined ? "The file" : key === path.at(-1) ? `"${key}"` : `Each entry of "${key}"`;
  const shown = JSON.stringify(typeof data === "string" && data.length > 60 ? `${data.slice(0, 60)}…` : data);
  const hint: string = parentSchema?.description ?? "Correct the value.";
  switch (keyword) {
    case "required":
      return {
        path: [...path, params.missingProperty],
        message: `The key "${params.missingProperty}" is missing or empty.`,
        hint: parentSchema?.properties?.[params.missingProperty]?.description ?? "Add it.",
      };
    case "type": {
      const kinds = [params.type].flat().map((type: string) => KINDS[type]);
      return { path, message: `${subject} must be ${kinds.join(" or ")}.`, hint };
    }
    case "enum": {
      const choices: string[] = params.allowedValues.map(String);
      const [meant] = nearest(String(data), choices);
      const message = `${subject} must be one of ${choices.join(", ")}, not ${shown}.`;
      return { path, message, hint: meant ? `Did you mean "${meant}"? ${hint}` : hint };
    }
    case "pattern":
      return { path, message: `${error.propertyName === undefined ? subject : "A key"} cannot be ${shown}.`, hint };
    case "minLength":
    case "minItems":
      return { path, message: `${subject} ${params.limit === 1 ? "cannot be empty" : error.message}.`, hint };
    case "anyOf":
      return { path, message: `${subject} has none of the forms it may take.`, hint };
    default:
      return { path, message: `${subject} ${error.message}.`, hint };
  }
}
