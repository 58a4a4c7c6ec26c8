import { field, isObject, type JsonObject } from "../../base/json.js";
import type { DataFile } from "../../platform/files/data-file.js";
import { refPath, valueAt } from "../../platform/files/json-pointer.js";
import type { DataPath } from "../../platform/files/schema.js";
import { schemaOf } from "../runs/workflow/shapes.js";

/** Keywords whose keys are names, and those whose values are data. */
const BY_NAME = ["properties", "patternProperties", "dependencies"];
const DATA = ["enum", "const", "default", "examples"];
const LEFT_OUT = ["$id", "definitions", "$defs"];
const DEFINITIONS = "#/definitions/";

/** Where the `$ref` that is written at `from` points: into the file or, failing that, into its own schema. */
export function targetOf(document: unknown, from: DataPath, ref: string): DataPath | undefined {
  const path = refPath(ref);
  if (!path) return undefined;
  const ownSchema = from.slice(0, from[0] === "agents" ? 3 : 2);
  return [...(path.length > 0 ? [path] : []), [...ownSchema, ...path]].find((at) => isObject(valueAt(document, at)));
}

/** The schema at `root`, with all that it points at copied into its `definitions`. Undefined if it says nothing. */
export function standalone(file: DataFile<unknown>, root: DataPath): JsonObject | undefined {
  const names = new Map<unknown, string>();
  const definitions: JsonObject = {};

  function define(at: DataPath, ref: string): string | undefined {
    const target = targetOf(file.data, at, ref);
    if (!target) {
      const hint = 'Point it at a schema in this file, such as "#/agents/0/output_schema". Agents count from 0.';
      file.error(at, `The $ref ${JSON.stringify(ref)} points at no schema.`, hint);
      return undefined;
    }
    const schema = valueAt(file.data, target);
    const name = names.get(schema) ?? String(names.size);
    if (!names.has(schema)) {
      names.set(schema, name);
      definitions[name] = copy(schema, target);
    }
    return DEFINITIONS + name;
  }

  function keyword(key: string, value: unknown, at: DataPath): unknown {
    if (LEFT_OUT.includes(key) || (key === "name" && at.at(-2) === root.at(-1))) return undefined;
    if (key === "$ref" && typeof value === "string") return define(at, value);
    if (!BY_NAME.includes(key) || !isObject(value)) return DATA.includes(key) ? value : copy(value, at);
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, copy(each, [...at, name])]));
  }

  function copy(value: unknown, at: DataPath): unknown {
    if (Array.isArray(value)) return value.map((item, index) => copy(item, [...at, index]));
    if (!isObject(value)) return value;
    const entries = Object.entries(value).map(([key, each]) => [key, keyword(key, each, [...at, key])]);
    return Object.fromEntries(entries.filter(([, each]) => each !== undefined));
  }

  const schema = copy(valueAt(file.data, root), root);
  if (!isObject(schema) || Object.keys(schema).length === 0) return undefined;
  return schemaOf(file, root, names.size > 0 ? { ...schema, definitions } : schema);
}

/** What `part` of a standalone schema says once its `$ref` is followed. */
export function followed(whole: JsonObject, part: unknown): JsonObject {
  const seen = new Set<unknown>();
  let schema = part;
  while (isObject(schema) && typeof schema.$ref === "string" && !seen.has(schema)) {
    seen.add(schema);
    schema = field(whole.definitions, schema.$ref.slice(DEFINITIONS.length));
  }
  return isObject(schema) ? schema : {};
}
