import type { JSONPathQuery, JSONValue } from "json-p3";
import { messageOf } from "../../../api/errors.js";
import { stepFailure } from "../../../api/runs.js";
import { BoundedCache } from "../../../base/bounded-cache.js";
import { field } from "../../../base/json.js";
import { filled } from "../../../platform/files/schema.js";
import { loadJsonPath } from "../../../platform/templates/libraries.cjs";
import { isTemplate } from "../../../platform/templates/liquid.js";
import { asText, type Piece } from "../../../platform/templates/pieces.js";
import type { CallAction } from "../action.js";
import { checkInput, INPUT, parseFenced } from "./input.js";

const PATH_HINT = "Write a JSONPath such as $.items[0].name.";
const queries = new BoundedCache<string, JSONPathQuery>(200);

function compile(written: string): JSONPathQuery {
  const path = written.startsWith("$") ? written : `$${/^[.[]/.test(written) ? "" : "."}${written}`;
  return queries.get(path) ?? queries.set(path, loadJsonPath().jsonpath.compile(path));
}

/** A value is the whole path, part of a quoted name, or else one name, index or literal. */
function buildPath(pieces: Piece[]): string {
  if (pieces.length === 1) return pieces.join("");
  return pieces.reduce<string>((path, piece) => {
    if (typeof piece === "string") return path + piece;
    const text = asText(piece.value);
    const quote = path.replace(/'(\\.|[^'\\])*'|"(\\.|[^"\\])*"/g, "").match(/['"]/)?.[0];
    const escaped = JSON.stringify(text).slice(1, -1);
    if (quote) return path + (quote === '"' ? escaped : escaped.replaceAll('\\"', '"').replaceAll("'", "\\'"));
    if (/^-?\d+$/.test(text) && path.endsWith("[")) return path + text;
    return path.endsWith(".") ? `${path.replace(/(?<!\.)\.$/, "")}["${escaped}"]` : path + JSON.stringify(piece.value);
  }, "");
}

function isJson(value: unknown): value is JSONValue {
  if (typeof value === "object") return value === null || Object.values(value).every(isJson);
  return ["string", "number", "boolean", "undefined"].includes(typeof value);
}

/** Text is parsed, and so is what a command printed, unless the path names a field of the command's output. */
function documentOf(input: unknown, path: string): unknown {
  const printed = field(input, "exit_code") !== undefined && !/^\$?\W*(stdout|stderr|exit_code)\b/.test(path);
  const source = printed ? (field(input, "stdout") ?? input) : input;
  if (typeof source !== "string") return source;
  try {
    return parseFenced(source);
  } catch {
    throw stepFailure("The input is text that is not JSON.", "See what it was with `rig get`.", { final: true });
  }
}

export const jsonParse: CallAction = {
  config: { properties: { path: filled(PATH_HINT), input: INPUT } },
  takesInput: true,
  repeatable: true,
  light: true,

  check(step) {
    checkInput(step);
    const path = asText(step.config.path ?? "$");
    try {
      if (!isTemplate(path)) compile(path);
    } catch (thrown) {
      step.error(["path"], `This is not a JSONPath: ${messageOf(thrown)}.`, PATH_HINT);
    }
  },

  run({ config, input, pieces }) {
    const path = config.path === undefined ? "$" : buildPath(pieces("path"));
    const document = documentOf(input, path);
    let query: JSONPathQuery;
    let found: unknown[];
    try {
      query = compile(path);
      found = isJson(document) ? query.query(document).values() : [];
    } catch (thrown) {
      throw stepFailure(`The path cannot be used: ${messageOf(thrown)}.`, PATH_HINT, { final: true });
    }
    // The path's form decides between a value and a list, never the number of matches.
    if (!query.singularQuery()) return found;
    if (found.length > 0) return found[0];
    throw stepFailure(`The input has nothing at ${path}.`, "See what it was with `rig get`.", { final: true });
  },
};
