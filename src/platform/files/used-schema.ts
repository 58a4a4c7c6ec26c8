import { field, isObject } from "../../base/json.js";
import type { Schema } from "./schema.js";

/** False only if the value has another constant than `condition` asks for. */
function mayFit(value: unknown, condition: Schema = {}): boolean {
  return Object.entries(condition.properties ?? {}).every(
    ([key, rules]) => typeof rules.const !== "string" || (field(value, key) ?? rules.const) === rules.const,
  );
}

/**
 * The schema less its rules for the keys that none of `values` has. It finds the same faults in them, and a file uses
 * so few of its format's keys that this compiles several times as fast.
 */
export function usedSchema(schema: Schema, values: unknown[]): Schema {
  const { properties, additionalProperties, items, anyOf, allOf, required } = schema;
  const objects = values.filter(isObject);
  const used = { ...schema };
  if (properties) {
    const kept = Object.entries(properties).flatMap(([key, rules]): [string, Schema][] => {
      const found = objects.filter((object) => Object.hasOwn(object, key)).map((object) => object[key]);
      if (found.length > 0) return [[key, usedSchema(rules, found)]];
      // It is the hint for a key that is missing.
      return Array.isArray(required) && required.includes(key) ? [[key, { description: rules.description }]] : [];
    });
    used.properties = Object.fromEntries(kept);
  }
  if (isObject(additionalProperties))
    used.additionalProperties = usedSchema(additionalProperties, objects.flatMap(Object.values));
  if (items) used.items = usedSchema(items, values.filter(Array.isArray).flat());
  if (anyOf) used.anyOf = anyOf.map((form) => usedSchema(form, values));
  if (allOf) used.allOf = allOf.filter((each) => values.some((value) => mayFit(value, each.if)));
  return used;
}
