import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { parseUserJson } from "../../../api/data.js";
import { RigError } from "../../../api/errors.js";
import type { StartRunRequest } from "../../../api/gen/rigmesh/v1/runs.js";
import { checkSize, LIMITS } from "../../../api/limits.js";
import { isObject, type JsonObject, stringifyJson } from "../../../base/json.js";
import { cachedFiles, type OpenFile } from "../../../platform/files/cache.js";
import { otherKind } from "../../../platform/files/kind.js";
import type { Actions } from "../action.js";
import { compileFor } from "../compilation.js";
import type { Plan } from "../plan.js";
import type { RunEnvironment } from "../run-environment.js";
import { compileWorkflow } from "./compile.js";
import { type WorkflowSpec, workflowSchema } from "./schema.js";
import { checkInputs } from "./shapes.js";

export interface OpenWorkflow {
  plan: Plan;
  inputs: JsonObject;
  runEnvironment: RunEnvironment;
  warnings: string[];
}

/** A run's input, or a person's answer for a step. */
export function parseGiven(what: string, json: string): unknown {
  checkSize(what, json, LIMITS.outputBytes);
  return parseUserJson(what, json);
}

/** Turns a request into a plan and checked input, or refuses it with all that is wrong. */
export function workflowOpener(actions: Actions): (request: StartRunRequest, dryRun: boolean) => Promise<OpenWorkflow> {
  let open: OpenFile<WorkflowSpec> | undefined;
  return async ({ id, file: written, source, inputJson, directory, env }, dryRun) => {
    const given = parseGiven("input", inputJson ?? "{}");
    if (!isObject(given))
      throw new RigError("invalid_input", "The input is not a JSON object.", "Give each input by its name.");
    const path = resolve(directory ?? homedir(), written);
    if (source === undefined && !existsSync(path)) {
      throw new RigError(
        "file_not_found",
        `There is no file ${path}.`,
        "Give the path of a workflow file on the host that runs it.",
      );
    }
    checkSize("workflow", source, LIMITS.fileBytes);
    open ??= cachedFiles(workflowSchema(actions));
    const file = open(path, source === undefined ? {} : { source: { text: source } });
    const mistaken = file.data === undefined && source === undefined && otherKind(path, "workflow");
    if (mistaken) throw mistaken;
    const caller = { id, directory, env: directory === undefined ? process.env : env, input: stringifyJson(given) };
    return compileFor(caller, file, (compilation) => {
      const { plan, inputSchema, warnings } = compileWorkflow(file, { ...compilation, actions, dryRun });
      const inputs = inputSchema && !(dryRun && inputJson === undefined) ? checkInputs(inputSchema, given) : given;
      return { plan, inputs, warnings };
    });
  };
}
