import { nestsDeeperThan, parseJson, stringifyJson } from "../base/json.js";
import { messageOf, RigError } from "./errors.js";
import { LIMITS } from "./limits.js";

export function tooDeep(what: string): RigError {
  return new RigError(
    "limit_exceeded",
    `The ${what} is nested over the limit of ${LIMITS.dataNesting} levels.`,
    "Flatten it, or pass it as a string.",
    { limit: LIMITS.dataNesting },
  );
}

/** Every door for users' JSON calls this, because printing, masking and validating a value all recurse. */
export function checkNesting(what: string, json: string): void {
  if (nestsDeeperThan(json, LIMITS.dataNesting)) throw tooDeep(what);
}

/** Parses JSON that a user or a program gave us. Numbers keep their digits. */
export function parseUserJson(what: string, json: string): unknown {
  checkNesting(what, json);
  try {
    return parseJson(json);
  } catch (error) {
    const hint = 'Write text in double quotes, as "approved", or an object, as {"ok": true}.';
    throw new RigError("invalid_argument", `The ${what} is not JSON: ${messageOf(error)}`, hint);
  }
}

/** JSON that is text already. It is passed on and printed as it was written. */
export class JsonText {
  constructor(readonly text: string) {}
}

/** Small enough to be garbage of the young generation once it is written. */
export const PIECE_CHARACTERS = 65_536;

/** A result as pieces of JSON text, since a list of large records may be longer than one string can be. */
export function* jsonPieces(value: unknown, stringify: (value: unknown) => string = stringifyJson): Generator<string> {
  const json = (each: unknown): string => (each instanceof JsonText ? each.text : stringify(each ?? null));
  if (!Array.isArray(value)) return yield json(value);
  let piece = "[";
  for (const [index, each] of value.entries()) {
    piece += (index > 0 ? "," : "") + json(each);
    if (piece.length < PIECE_CHARACTERS) continue;
    yield piece;
    piece = "";
  }
  yield `${piece}]`;
}

/** A value that a program gave us, as JSON text. A `bigint` is written as a number. */
export function userJsonOf(what: string, value: unknown): string {
  let json: string;
  try {
    json = stringifyJson(value) ?? "null";
  } catch (error) {
    if (error instanceof RangeError && error.message.includes("stack")) throw tooDeep(what);
    throw new RigError(
      "invalid_argument",
      `The ${what} cannot be written as JSON: ${messageOf(error)}`,
      "Pass plain data.",
    );
  }
  checkNesting(what, json);
  return json;
}

/** What can be printed and walked without running out of stack. */
const READABLE_NESTING = 1000;

/** Parses stored JSON. A record from before the nesting limit that is too deep to walk is given as its text. */
export function parseStored<T = unknown>(json: string): T {
  return parseJson(nestsDeeperThan(json, READABLE_NESTING) ? JSON.stringify(json) : json);
}
