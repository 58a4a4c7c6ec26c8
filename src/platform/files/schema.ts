import { type Static, type TSchema, type TUnsafe, Unsafe } from "@sinclair/typebox";
import type { JsonObject } from "../../base/json.js";

export type SchemaType = "object" | "array" | "string" | "number" | "integer" | "boolean" | "null";

/**
 * A JSON Schema (draft 7). The keywords named here also steer how a file is read:
 *
 * - An object with `properties` and no `additionalProperties` warns about other keys and leaves them out.
 * - `description` is the hint shown with a value that does not fit.
 * - In `allOf`, an `if` whose properties are constants adds the properties of its `then`.
 * - `x-ignored` marks a key that the format has and we do not act on.
 */
export interface Schema {
  type?: SchemaType | readonly SchemaType[];
  description?: string;
  properties?: Record<string, Schema>;
  additionalProperties?: boolean | Schema;
  items?: Schema;
  anyOf?: readonly Schema[];
  allOf?: readonly { if?: Schema; then?: Schema }[];
  enum?: readonly unknown[];
  "x-ignored"?: boolean;
  [keyword: string]: unknown;
}

/** The keys and list positions that lead to a value. */
export type DataPath = readonly (string | number)[];

/** A schema with the type of the data that fits it, which `DataOf` gives. */
export type Typed<T> = Schema & TUnsafe<T>;
export type DataOf<S> = S extends TSchema ? Static<S> : unknown;

type Fields<P, Required extends keyof P> = { [K in Required]: DataOf<P[K]> } & {
  [K in Exclude<keyof P, Required>]?: DataOf<P[K]>;
};

/** No program, path or environment can hold a NUL. */
export function text(description: string, more: Schema = {}): Typed<string> {
  return Unsafe({ type: "string", description, pattern: "^[^\\u0000]*$", ...more });
}

export function filled(description: string, more: Schema = {}): Typed<string> {
  return text(description, { minLength: 1, ...more });
}

export function flag(description: string, more: Schema = {}): Typed<boolean> {
  return Unsafe({ type: "boolean", description, ...more });
}

export function number(description: string, more: Schema = {}): Typed<number> {
  return Unsafe({ type: "number", description, ...more });
}

export function count(description: string): Typed<number> {
  return number(description, { type: "integer", minimum: 1 });
}

export function choice<const T extends string>(description: string, choices: readonly T[]): Typed<T> {
  return Unsafe({ type: "string", description, enum: choices });
}

/** The forms are told apart by their JSON type. */
export function either<const S extends Schema[]>(description: string, ...forms: S): Typed<DataOf<S[number]>> {
  return Unsafe({ description, anyOf: forms });
}

export function list<S extends Schema>(description: string, items: S, more: Schema = {}): Typed<DataOf<S>[]> {
  return Unsafe({ type: "array", description, items, ...more });
}

export function record<P extends Record<string, Schema>, Required extends keyof P = never>(
  description: string,
  properties: P,
  required: readonly Required[] = [],
): Typed<Fields<P, NoInfer<Required>>> {
  return Unsafe({ type: "object", description, properties, ...(required.length > 0 && { required }) });
}

/** An object whose keys the user chooses. */
export function mapOf<S extends Schema>(description: string, values: S): Typed<Record<string, DataOf<S>>> {
  return Unsafe({ type: "object", description, additionalProperties: values });
}

export const ANYTHING: Typed<unknown> = Unsafe({});

/** An object that holds anything. */
export function anyObject(description: string): Typed<JsonObject> {
  return Unsafe({ type: "object", description });
}

export function ignored(...keys: string[]): Record<string, Schema> {
  return Object.fromEntries(keys.map((key) => [key, { description: "Accepted, with no effect.", "x-ignored": true }]));
}
