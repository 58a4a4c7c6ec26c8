import { field } from "../../base/json.js";
import { percentDecode } from "../../base/masker.js";
import type { DataPath } from "./schema.js";

/** The keys of a JSON Pointer, such as `/a/0`. */
export function pointerPath(pointer: string): string[] {
  const steps = pointer.split("/").slice(1);
  return steps.map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** The same for a `$ref` such as `#/a/0`. Undefined for one that names an id or another document. */
export function refPath(ref: unknown): string[] | undefined {
  return typeof ref === "string" && /^#(\/|$)/.test(ref) ? pointerPath(percentDecode(ref)) : undefined;
}

function child(value: unknown, key: string | number): unknown {
  return Array.isArray(value) ? value[Number(key)] : field(value, String(key));
}

export function valueAt(document: unknown, at: DataPath): unknown {
  return at.reduce(child, document);
}
