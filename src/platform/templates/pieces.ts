import { stringifyJson } from "../../base/json.js";

/** A rendered template: what its author wrote, and between that the values that were filled in. */
export type Piece = string | Data;

export class Data {
  constructor(
    readonly value: unknown,
    /** The `{{ … }}` that gave it. */
    readonly source: string,
    /** The last filter, which may have encoded it already. */
    readonly filter: string | undefined,
  ) {}

  toString(): string {
    return asText(this.value);
  }
}

/** A value inside text: null is nothing, and an object is JSON. */
export function asText(value: unknown): string {
  return typeof value === "string" ? value : value === null || value === undefined ? "" : stringifyJson(value);
}
