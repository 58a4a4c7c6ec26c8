import { isObject, type JsonObject } from "../../base/json.js";
import { refPath, valueAt } from "./json-pointer.js";

/** Their schemas apply to the value itself, and not to a part of it. */
const IN_PLACE = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];

function objectsIn(value: unknown): JsonObject[] {
  if (Array.isArray(value)) return value.flatMap(objectsIn);
  return isObject(value) ? [value, ...Object.values(value).flatMap(objectsIn)] : [];
}

/** Whether a `$ref` leads back to itself before going into a field or an element, so that a check would never end. */
export function hasRefLoop(root: JsonObject): boolean {
  const states = new Map<JsonObject, "entered" | "left">();
  const loops = (schema: unknown): boolean => {
    if (!isObject(schema)) return false;
    if (states.has(schema)) return states.get(schema) === "entered";
    states.set(schema, "entered");
    const target = refPath(schema.$ref);
    const found = [target && valueAt(root, target), ...IN_PLACE.flatMap((key) => schema[key])].some(loops);
    states.set(schema, "left");
    return found;
  };
  return objectsIn(root).some(loops);
}
