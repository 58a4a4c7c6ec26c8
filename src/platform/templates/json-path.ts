import type { JSONPathQuery, JSONValue } from "json-p3";
import { messageOf } from "../../api/errors.js";
import { stepFailure } from "../../api/runs.js";
import { doublesFor } from "../../base/as-doubles.js";
import { BoundedCache } from "../../base/bounded-cache.js";
import { parseNumber, stringifyJson } from "../../base/json.js";
import { runBounded } from "../user-code/bounded.js";
import type { Job } from "../user-code/deadline.js";
import { loadJsonPath } from "./libraries.cjs";
import { asText, type Piece } from "./pieces.js";

export const PATH_HINT = "Write a JSONPath such as $.items[0].name.";

const QUOTED = /'(\\.|[^'\\])*'|"(\\.|[^"\\])*"/g;
const QUOTED_OR_NUMBER = new RegExp(`${QUOTED.source}|(?<![\\w.])-?[1-9]\\d{15,}(\\.\\d+)?`, "g");
const queries = new BoundedCache<string, JSONPathQuery>(200);

export function compilePath(written: string): JSONPathQuery {
  const path = written.startsWith("$") ? written : `$${/^[.[]/.test(written) ? "" : "."}${written}`;
  return queries.get(path) ?? queries.set(path, loadJsonPath().jsonpath.compile(path));
}

/** A value is the whole path, part of a quoted name, or else one name, index or literal. */
export function buildPath(pieces: Piece[]): string {
  if (pieces.length === 1) return pieces.join("");
  return pieces.reduce<string>((path, piece) => {
    if (typeof piece === "string") return path + piece;
    const text = asText(piece.value);
    const quote = path.replace(QUOTED, "").match(/['"]/)?.[0];
    const escaped = JSON.stringify(text).slice(1, -1);
    if (quote) return path + (quote === '"' ? escaped : escaped.replaceAll('\\"', '"').replaceAll("'", "\\'"));
    if (/^-?\d+$/.test(text) && path.endsWith("[")) return path + text;
    return path.endsWith(".") ? `${path.replace(/(?<!\.)\.$/, "")}["${escaped}"]` : path + stringifyJson(piece.value);
  }, "");
}

export interface Matches {
  found: unknown[];
  /** The path's form allows one match at most. */
  singular: boolean;
}

function isJson(value: unknown): value is JSONValue {
  return typeof value !== "function" && typeof value !== "bigint" && typeof value !== "symbol";
}

export const JSON_PATH_JOB: Job<{ path: string; document: unknown }, Matches> = {
  name: "JSONPath",
  load: loadJsonPath,
  run({ path, document }) {
    const literalOf = (token: string): unknown => (/^["']/.test(token) ? token : parseNumber(token));
    const asDoubles = doublesFor(document, path.match(QUOTED_OR_NUMBER)?.map(literalOf));
    try {
      const query = compilePath(path.replace(QUOTED_OR_NUMBER, (token) => String(asDoubles(literalOf(token)))));
      const searched = asDoubles(document);
      const places = isJson(searched) ? query.query(searched).locations() : [];
      const found = places.map((place) => place.reduce((value, key) => Reflect.get(Object(value), key), document));
      return { found, singular: query.singularQuery() };
    } catch (thrown) {
      throw stepFailure(`The path cannot be used: ${messageOf(thrown)}.`, PATH_HINT, { final: true });
    }
  },
};

/** It may throw `NotReady`, unless the path only names fields. */
export function queryPath(path: string, document: unknown): Matches {
  const input = { path, document };
  return /\.\.|[?,]/.test(path) ? runBounded(JSON_PATH_JOB, path, input) : JSON_PATH_JOB.run(input);
}
