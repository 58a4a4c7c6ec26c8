import { isUtf8 } from "node:buffer";
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { checkNesting } from "../../api/data.js";
import type { Environment } from "../../api/environment.js";
import { messageOf, RigError } from "../../api/errors.js";
import { LIMITS } from "../../api/limits.js";
import { stepFailure } from "../../api/runs.js";
import { isWithin } from "../../base/is-within.js";
import { parseJson, stringifyJson } from "../../base/json.js";
import { withUmask } from "../../platform/process/umask.js";
import type { Attempt, Start } from "../runs/action.js";
import { outputTooLarge } from "../runs/output.js";
import type { PlanStep, StepFiles } from "../runs/plan.js";

export const MEMORY_FOLDER = ".memory";

export function realPath(path: string): string {
  return existsSync(path) ? realpathSync(path) : path;
}

export function filesOf({ name, files }: PlanStep): StepFiles {
  if (!files) throw new Error(`The step ${name} is not a pipeline's.`);
  return files;
}

function writing(folder: string, env: Environment, work: () => void): void {
  try {
    withUmask(env, work);
  } catch (error) {
    const hint = "Set `global.working_dir` to a folder of your own.";
    throw new RigError("folder_not_writable", `${folder} cannot be written (${messageOf(error)}).`, hint);
  }
}

/** Makes the folder ready for a new run, whose logs start empty. A cleanup spares the memory and the `scripts`. */
export function openWorkspace(
  workspace: string,
  steps: PlanStep[],
  env: Environment,
  cleanup?: { scripts: string[] },
): void {
  writing(workspace, env, () => {
    mkdirSync(workspace, { recursive: true });
    for (const step of steps) rmSync(filesOf(step).log, { force: true });
    for (const entry of cleanup ? readdirSync(workspace) : []) {
      const path = join(workspace, entry);
      if (entry === MEMORY_FOLDER || cleanup?.scripts.some((script) => isWithin(script, path))) continue;
      rmSync(path, { recursive: true, force: true });
    }
  });
}

/** Writes the attempt's input, and removes the last output, which must not pass for this attempt's. */
export function prepareFiles({ step, input, env }: Start): StepFiles {
  const files = filesOf(step);
  writing(files.workspace, env, () => {
    for (const folder of [dirname(files.output), files.memory ?? files.workspace])
      mkdirSync(folder, { recursive: true });
    rmSync(files.output, { force: true });
    writeFileSync(files.input, stringifyJson(input));
  });
  return files;
}

export function noOutput(step: PlanStep): string {
  return `${step.name} wrote no ${filesOf(step).output}.`;
}

/** What the agent wrote, or undefined if it wrote nothing and did not have to. */
export async function readOutput({ step, log, reserve }: Attempt): Promise<unknown> {
  const { output } = filesOf(step);
  const stats = statSync(output, { throwIfNoEntry: false });
  const hint = "Have it write its result, as JSON, to the file that OUTPUT_FILE names.";
  if (!stats?.isFile()) {
    if (!step.outputOptional) throw stepFailure(`${noOutput(step)} Other agents depend on it.`, hint);
    log("warn", noOutput(step));
    return undefined;
  }
  if (stats.size > LIMITS.outputBytes) throw outputTooLarge();
  await reserve(stats.size);
  const bytes = readFileSync(output);
  if (!isUtf8(bytes)) throw stepFailure(`${output} is not UTF-8 text.`, "Have the agent write it as UTF-8.");
  const text = new TextDecoder().decode(bytes);
  checkNesting("output", text);
  try {
    return parseJson(text);
  } catch {
    // The parser's message quotes a few characters, which could be part of a secret.
    throw stepFailure(`${output} ${text.trim() ? "is not JSON" : "is empty"}.`, hint);
  }
}
