import { checkNesting } from "../../api/data.js";
import { messageOf, RigError } from "../../api/errors.js";
import type { PutStateRequest, ReadStateRequest } from "../../api/gen/rigmesh/v1/state.js";
import { checkSize, LIMITS } from "../../api/limits.js";
import { checkId, checkNameLength } from "../../api/names.js";

const MOST_DEPENDENCIES = 1000;

function checkName(what: string, name: string): void {
  checkNameLength(what, name);
  if (/^\P{Cc}+$/u.test(name)) return;
  throw new RigError("invalid_argument", `${JSON.stringify(name)} is not a valid ${what}.`, "Use one line of text.");
}

export function checkTaskId(taskId: string): void {
  checkName("task id", taskId);
}

export function checkPut({ writeId, taskId, key, payloadJson, dependencies }: PutStateRequest): void {
  checkId(writeId);
  checkTaskId(taskId);
  if (dependencies.length > MOST_DEPENDENCIES) {
    const message = `A record may have ${MOST_DEPENDENCIES} dependencies at most.`;
    throw new RigError("limit_exceeded", message, "List the rest in the payload.", { limit: MOST_DEPENDENCIES });
  }
  for (const name of [key, ...dependencies]) checkName("key", name);
  checkSize("payload", payloadJson, LIMITS.payloadBytes);
  checkNesting("payload", payloadJson);
  try {
    JSON.parse(payloadJson);
  } catch (error) {
    throw new RigError(
      "invalid_argument",
      `The payload is not JSON (${messageOf(error)}).`,
      `Text needs its own quotes, as in '"ready"' or '{"status": "ready"}'.`,
    );
  }
}

export function checkRead({ taskId, key, version, cursor }: ReadStateRequest): void {
  checkTaskId(taskId);
  if (key !== undefined) checkName("key", key);
  else if (version !== undefined) throw new RigError("invalid_argument", "A version is one key's.", "Name the key.");
  if (cursor?.includes("\0")) {
    throw new RigError("invalid_argument", "That is not a cursor.", "Pass a page's `next` as it is.");
  }
}

export function conflict({ taskId, key, ifVersion }: PutStateRequest, current: number): RigError {
  const actual = current === 0 ? "does not exist" : `is at version ${current}`;
  const expected = ifVersion === 0 ? "to be absent" : `at version ${ifVersion}`;
  return new RigError(
    "state_conflict",
    `"${key}" of the task "${taskId}" ${actual}, but was expected ${expected}. Nothing was written.`,
    "Read it again, and write with the version that you then see.",
    { currentVersion: current },
  );
}
