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

/** No program, path or environment can hold a NUL. */
export function text(description: string): Schema {
  return { type: "string", description, pattern: "^[^\\u0000]*$" };
}

export function filled(description: string): Schema {
  return { ...text(description), minLength: 1 };
}

export function choice(description: string, choices: readonly string[]): Schema {
  return { type: "string", description, enum: choices };
}

export function list(description: string, items: Schema): Schema {
  return { type: "array", description, items };
}

export function record(description: string, properties: Record<string, Schema>, required: string[] = []): Schema {
  return { type: "object", description, properties, ...(required.length > 0 && { required }) };
}

/** An object whose keys the user chooses. */
export function mapOf(description: string, values: Schema): Schema {
  return { type: "object", description, additionalProperties: values };
}

export function ignored(...keys: string[]): Record<string, Schema> {
  return Object.fromEntries(keys.map((key) => [key, { description: "Accepted, with no effect.", "x-ignored": true }]));
}
