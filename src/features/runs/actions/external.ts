import { accessSync, constants, statSync } from "node:fs";
import { dirname, extname, resolve } from "node:path";
import { checkNesting } from "../../../api/data.js";
import { messageOf, RigError } from "../../../api/errors.js";
import { stepFailure } from "../../../api/runs.js";
import { parseJson, stringifyJson } from "../../../base/json.js";
import { filled, list, text } from "../../../platform/files/schema.js";
import { readSource } from "../../../platform/files/source.js";
import { nodeCommand } from "../../../platform/process/node-command.js";
import { isTemplate } from "../../../platform/templates/liquid.js";
import { asText } from "../../../platform/templates/pieces.js";
import type { CallAction } from "../action.js";
import { ENV, endOrphans, environmentOf, runProgram, variablesFor } from "./process.js";

const INTERPRETERS: Record<string, string> = {
  ".py": "python3",
  ".sh": "/bin/sh",
  ".bash": "bash",
  ".rb": "ruby",
  ".pl": "perl",
};

/** How to run a script as people save them: perhaps not executable, with no #! line, or with CRLF after one. */
export function commandFor(script: string): [string, ...string[]] {
  if (!statSync(script, { throwIfNoEntry: false })?.isFile()) {
    throw stepFailure(`There is no script ${script}.`, "Give its path from this file's folder.", { final: true });
  }
  const [, named, words = ""] = /^#![ \t]*(\S+)(.*)/.exec(readSource(script).text) ?? [];
  if (named) return [named, ...(words.trim() ? [words.trim()] : []), script];
  if (/\.[cm]?js$/i.test(script)) return [...nodeCommand(), script];
  const interpreter = INTERPRETERS[extname(script).toLowerCase()];
  if (interpreter) return [interpreter, script];
  try {
    accessSync(script, constants.X_OK);
    return [script];
  } catch {
    throw stepFailure(`Nothing says how to run ${script}.`, "Start it with a #! line.", { final: true });
  }
}

export const external: CallAction = {
  config: {
    properties: {
      script: filled("The script's path, from the workflow file's folder."),
      args: list("A list such as `[--days, 30]`.", text("An argument.")),
      env: ENV,
    },
    required: ["script"],
  },
  readsEnvironment: true,
  readsState: true,

  check({ config, folder, env, error, reads }) {
    const written = asText(config.script);
    if (isTemplate(written)) return reads(variablesFor("", env));
    try {
      const script = resolve(folder, written);
      commandFor(script);
      reads(variablesFor(readSource(script).text, env));
    } catch (thrown) {
      error(["script"], messageOf(thrown), RigError.from(thrown).hint);
    }
  },

  async run(call) {
    const { config } = call;
    const cwd = dirname(call.run.plan.file);
    const args = Array.isArray(config.args) ? config.args.map(asText) : [];
    const { stdout } = await runProgram(call, {
      argv: [...commandFor(resolve(cwd, asText(config.script))), ...args],
      cwd,
      env: environmentOf(call.env, config.env),
      inputs: new Map([[0, stringifyJson({ state: await call.state(), config })]]),
      keepStderr: false,
    });
    checkNesting("output", stdout);
    try {
      return parseJson(stdout.trim() || "null");
    } catch {
      throw stepFailure(
        `The script did not print one JSON value. It printed: ${call.mask(stdout).trim().slice(0, 300)}`,
        "Print only the result on stdout, and everything else on stderr.",
      );
    }
  },

  recover: endOrphans,
};
