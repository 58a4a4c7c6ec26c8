import { LongNumber } from "../../base/json.js";
import { didYouMean, nearest } from "../../base/nearest.js";
import type { Problem } from "./problem.js";
import type { Schema, SchemaType } from "./schema.js";
import type { Fault } from "./source.js";
import type { Entry, Tree } from "./tree.js";

export interface KeyListener {
  fault(severity: Problem["severity"], fault: Fault): void;
  ignored(key: string, offset: number): void;
}

const BOOLEANS = new Map([
  ...["true", "yes", "on"].map((word): [string, boolean] => [word, true]),
  ...["false", "no", "off"].map((word): [string, boolean] => [word, false]),
]);

/** Turns a tree into data, reading each value as the kind that the schema wants wherever the meaning is plain. */
export function conform(tree: Tree, declared: Schema, listener: KeyListener): unknown {
  const schema = withCases(tree, branchFor(tree, declared));
  if (tree.kind === "array") return tree.items.map((item) => conform(item, schema.items ?? {}, listener));
  if (tree.kind === "object") return Object.fromEntries(conformEntries(tree.entries, schema, listener));

  const { value, spelling } = tree;
  const types = typesOf(schema);
  // A setting needs no more digits than a double has. Users' own data, which has no type here, keeps them all.
  if (accepts(schema, tree)) return value instanceof LongNumber && types.length > 0 ? Number(spelling) : value;
  // The spelling, not the value: 1.10, 007 and 0x10 stay as they were typed.
  if (types.includes("string")) return spelling;
  if (value === null && types.includes("object")) return {};
  if (value === null && types.includes("array")) return [];
  if (types.includes("boolean")) return BOOLEANS.get(spelling.toLowerCase()) ?? value;
  const numeric = types.includes("number") || types.includes("integer");
  return numeric && /^-?\d+(\.\d+)?$/.test(spelling) ? Number(spelling) : value;
}

function* conformEntries(
  entries: Map<string, Entry>,
  { properties, additionalProperties }: Schema,
  listener: KeyListener,
): Generator<[string, unknown]> {
  const known = new Map(Object.entries(properties ?? {}));
  for (const [written, { keyOffset: offset, value }] of entries) {
    if (!known.has(written) && (additionalProperties || !properties)) {
      yield [written, conform(value, typeof additionalProperties === "object" ? additionalProperties : {}, listener)];
      continue;
    }
    const key = known.has(written) ? written : correct(written, offset);
    const schema = key === undefined ? undefined : known.get(key);
    if (key === undefined || !schema || (key !== written && entries.has(key))) continue;
    if (schema["x-ignored"]) listener.ignored(key, offset);
    // `edges:` with nothing after it means the same as no `edges`.
    else if (!isNull(value) || accepts(branchFor(value, schema), value)) yield [key, conform(value, schema, listener)];
  }

  /** A misspelt key is read as the right one, so that it is not reported as missing too. */
  function correct(written: string, offset: number): string | undefined {
    // By convention, `x-` keys hold anchors and `$schema` is for editors.
    if (written.startsWith("x-") || written === "$schema") return undefined;
    const [meant] = nearest(written, known.keys());
    const used = [...known].filter(([, schema]) => !schema["x-ignored"]).map(([key]) => key);
    listener.fault(meant || additionalProperties === false ? "error" : "warning", {
      offset,
      message: `Unknown key ${JSON.stringify(written)}.`,
      hint: didYouMean(written, known.keys(), `The keys here are: ${used.join(", ")}.`),
    });
    return meant;
  }
}

function isNull(tree: Tree): boolean {
  return tree.kind === "scalar" && tree.value === null;
}

function typesOf({ type }: Schema): readonly SchemaType[] {
  return typeof type === "string" ? [type] : (type ?? []);
}

function accepts(schema: Schema, tree: Tree): boolean {
  const kind =
    tree.kind !== "scalar"
      ? tree.kind
      : isNull(tree)
        ? "null"
        : tree.value instanceof LongNumber
          ? "number"
          : typeof tree.value;
  const types = typesOf(schema);
  return types.length === 0 || types.some((type) => type === kind || (type === "integer" && kind === "number"));
}

/** The branches of an `anyOf` are told apart by their type. */
function branchFor(tree: Tree, schema: Schema): Schema {
  const { anyOf } = schema;
  if (!anyOf || schema.type) return schema;
  const asText = anyOf.find((branch) => typesOf(branch).includes("string"));
  return anyOf.find((branch) => accepts(branch, tree)) ?? asText ?? anyOf[0] ?? schema;
}

/** Adds the properties that an object has because of what one of its keys says. */
function withCases(tree: Tree, schema: Schema): Schema {
  if (tree.kind !== "object" || !schema.allOf) return schema;
  const says = ([key, wanted]: [string, Schema]): boolean => {
    const found = tree.entries.get(key)?.value;
    return found?.kind === "scalar" && found.value === wanted.const;
  };
  const cases = schema.allOf.filter((each) => each.if && Object.entries(each.if.properties ?? {}).every(says));
  return { ...schema, properties: Object.assign({}, schema.properties, ...cases.map((each) => each.then?.properties)) };
}
