import { messageOf, RigError } from "../../../api/errors.js";
import { stepFailure } from "../../../api/runs.js";
import { field } from "../../../base/json.js";
import { filled } from "../../../platform/files/schema.js";
import { buildPath, compilePath, PATH_HINT, queryPath } from "../../../platform/templates/json-path.js";
import { isTemplate } from "../../../platform/templates/liquid.js";
import { asText } from "../../../platform/templates/pieces.js";
import type { CallAction } from "../action.js";
import { checkInput, INPUT, parseFenced } from "./input.js";

/** Text is parsed, and so is what a command printed, unless the path names a field of the command's output. */
function documentOf(input: unknown, path: string): unknown {
  const printed = field(input, "exit_code") !== undefined && !/^\$?\W*(stdout|stderr|exit_code)\b/.test(path);
  const source = printed ? (field(input, "stdout") ?? input) : input;
  if (typeof source !== "string") return source;
  try {
    return parseFenced(source);
  } catch (error) {
    if (error instanceof RigError && error.code === "limit_exceeded") throw error;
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
      if (!isTemplate(path)) compilePath(path);
    } catch (thrown) {
      step.error(["path"], `This is not a JSONPath: ${messageOf(thrown)}.`, PATH_HINT);
    }
  },

  run({ config, input, pieces }) {
    const path = config.path === undefined ? "$" : buildPath(pieces("path"));
    const { found, singular } = queryPath(path, documentOf(input, path));
    // The path's form decides between a value and a list, never the number of matches.
    if (!singular) return found;
    if (found.length > 0) return found[0];
    throw stepFailure(`The input has nothing at ${path}.`, "See what it was with `rig get`.", { final: true });
  },
};
