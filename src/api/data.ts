import { nestsDeeperThan, parseJson } from "../base/json.js";
import { messageOf, RigError } from "./errors.js";
import { LIMITS } from "./limits.js";

/** Every door for users' JSON calls this, because printing, masking and validating a value all recurse. */
export function checkNesting(what: string, json: string): void {
  if (!nestsDeeperThan(json, LIMITS.dataNesting)) return;
  throw new RigError(
    "limit_exceeded",
    `The ${what} is nested over the limit of ${LIMITS.dataNesting} levels.`,
    "Flatten it, or pass it as a string.",
    { limit: LIMITS.dataNesting },
  );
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
