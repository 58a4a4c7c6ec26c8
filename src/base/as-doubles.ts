import { compareNumber } from "lossless-json";
import { isObject, LongNumber } from "./json.js";

function collect(value: unknown, found: Set<string>): Set<string> {
  if (value instanceof LongNumber) found.add(value.digits);
  else if (typeof value === "object" && value !== null) for (const item of Object.values(value)) collect(item, found);
  return found;
}

/**
 * For libraries that know only doubles: gives a function that puts a double in place of each long number in `values`.
 * The doubles are near, and are equal and ordered exactly as the numbers are.
 */
export function doublesFor(...values: unknown[]): (value: unknown) => unknown {
  const doubles = new Map<string, number>();
  let last: { digits: string; double: number } | undefined;
  for (const digits of [...collect(values, new Set())].sort(compareNumber)) {
    let double = Number(digits);
    if (last && compareNumber(last.digits, digits) === 0) double = last.double;
    else if (last && double <= last.double) double = last.double + Math.abs(last.double) * Number.EPSILON;
    doubles.set(digits, double);
    last = { digits, double };
  }
  const replace = (value: unknown): unknown => {
    if (value instanceof LongNumber) return doubles.get(value.digits);
    if (Array.isArray(value)) return value.map(replace);
    return isObject(value)
      ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, replace(item)]))
      : value;
  };
  return doubles.size === 0 ? (value) => value : replace;
}
