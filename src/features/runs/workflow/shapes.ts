import { RigError } from "../../../api/errors.js";
import { field, isObject, type JsonObject } from "../../../base/json.js";
import { didYouMean, nearest } from "../../../base/nearest.js";
import type { DataFile } from "../../../platform/files/data-file.js";
import type { DataPath } from "../../../platform/files/schema.js";
import { mismatches, unusable } from "../../../platform/files/user-schema.js";

const TYPES = ["string", "integer", "number", "boolean", "object", "array", "null"];
const SYNONYMS = { str: "string", int: "integer", float: "number", bool: "boolean", dict: "object", list: "array" };
const TYPE_WORDS = new Map([...TYPES.map((type): [string, string] => [type, type]), ...Object.entries(SYNONYMS)]);
/** A map with one of these is a schema, unless it is a map of type words. */
const MARKS = ["type", "properties", "enum", "const", "anyOf", "oneOf", "allOf", "$ref", "$schema"];

function isWord(value: unknown): value is string {
  return typeof value === "string" && (TYPE_WORDS.has(value) || value === "any");
}

/** `{type: string, title: string}` has two fields, and so has `{type: string, tags: {type: array}}`. */
function isSchema(shape: JsonObject): boolean {
  if (!MARKS.some((mark) => mark in shape) || isObject(shape.type)) return false;
  return Object.entries(shape).every(([key, value]) => {
    if (key === "type" || key === "default" || key === "const") return true;
    if (key === "items") return true;
    return !isWord(value) && (!isObject(value) || /^(\$defs|not|if|then|else|contains)$|^de[fp]|propert/i.test(key));
  });
}

/** The JSON Schema for a type word, a schema, or a map of names to those. */
function expand(file: DataFile<unknown>, at: DataPath, shape: unknown): JsonObject {
  if (isWord(shape)) return shape === "any" ? {} : { type: TYPE_WORDS.get(shape) };
  if (Array.isArray(shape) && shape.length === 1) return { type: "array", items: expand(file, [...at, 0], shape[0]) };
  if (!isObject(shape)) {
    const hint = didYouMean(
      String(shape),
      TYPES,
      `Use one of ${TYPES.join(", ")} or any, a JSON Schema, or a map of names.`,
    );
    file.error(at, `${JSON.stringify(shape)} is not a type.`, hint);
    return {};
  }
  if (isSchema(shape)) {
    // `required: false` on an input is about the input itself.
    const { required, type, items, ...rest } = shape;
    return {
      ...rest,
      ...(type !== undefined && { type: TYPE_WORDS.get(String(type)) ?? type }),
      ...(items !== undefined && { items: isWord(items) ? expand(file, at, items) : items }),
      ...(required !== undefined && typeof required !== "boolean" && { required }),
    };
  }
  const entries = Object.entries(shape).map(([name, each]) => ({
    name,
    each,
    schema: expand(file, [...at, name], each),
  }));
  return {
    type: "object",
    properties: Object.fromEntries(entries.map(({ name, schema }) => [name, schema])),
    required: entries.flatMap(({ name, each, schema }) =>
      "default" in schema || field(each, "required") === false ? [] : name,
    ),
  };
}

export function schemaOf(file: DataFile<unknown>, at: DataPath, shape: unknown): JsonObject {
  const schema = expand(file, at, shape);
  const fault = unusable(schema);
  if (fault === undefined) return schema;
  file.error(at, `This is not a valid JSON Schema: ${fault}.`, "Correct it, or use a type word such as `string`.");
  return {};
}

export function propertiesOf(schema: unknown): JsonObject {
  const properties = field(schema, "properties");
  return isObject(properties) ? properties : {};
}

function withDefaults(schema: unknown, value: unknown): unknown {
  if (value === undefined) return field(schema, "default");
  if (!isObject(value)) return value;
  const filled = Object.entries(propertiesOf(schema)).map(([name, each]) => [
    name,
    withDefaults(each, field(value, name)),
  ]);
  return { ...value, ...Object.fromEntries(filled.filter(([, each]) => each !== undefined)) };
}

/** The input with its defaults filled in. It lists all that is wrong at once, and coerces nothing. */
export function checkInputs(schema: JsonObject, given: JsonObject): JsonObject {
  const inputs = withDefaults(schema, given);
  const declared = Object.keys(propertiesOf(schema));
  const absent = declared.filter((name) => !Object.hasOwn(given, name));
  // Further fields are let through, but a misspelt one would silently leave a default in place.
  const slips = Object.keys(given).flatMap((name) => {
    const [meant] = declared.includes(name) ? [] : nearest(name, absent);
    return meant ? `input.${name} is unknown (did you mean "${meant}"?)` : [];
  });
  const faults = [...mismatches(schema, inputs, "input"), ...slips];
  if (faults.length === 0 && isObject(inputs)) return inputs;
  const hint = `Pass --input with a JSON object of: ${declared.join(", ")}.`;
  throw new RigError("invalid_input", `The input does not fit the workflow: ${faults.join("; ")}.`, hint, { faults });
}
