import { dirname } from "node:path";
import { RigError } from "../../api/errors.js";
import { untilReady } from "../../base/not-ready.js";
import type { DataFile } from "../../platform/files/data-file.js";
import { formatProblem, type Problem } from "../../platform/files/problem.js";
import type { PlanStep } from "./plan.js";
import { type ProjectSpec, readProject } from "./project.js";
import { RunEnvironment } from "./run-environment.js";

export const DEFAULTS = { timeoutSec: 300, maxParallel: 16, attempts: 3, backoffSec: 1 };

/** Who asks for a run of a file, and from where. */
export interface Caller {
  id: string;
  directory: string | undefined;
  env: NodeJS.ProcessEnv;
  /** The run's input, as JSON text. */
  input?: string;
}

/** What a file of any format is compiled with. */
export interface Compilation {
  folders: string[];
  runEnvironment: RunEnvironment;
  projectFile: DataFile<ProjectSpec> | undefined;
  /** All found so far: in the file, in the project's settings and in its secrets. */
  problems(): Problem[];
}

/** Gathers what is around `file` for `compile`, whose refusals and warnings come out masked. */
export async function compileFor<T extends { warnings: Problem[] }>(
  { id, directory, env, input = "" }: Caller,
  file: DataFile<unknown>,
  compile: (compilation: Compilation) => T,
): Promise<Omit<T, "warnings"> & { runEnvironment: RunEnvironment; warnings: string[] }> {
  const folders = [...new Set([dirname(file.path), directory ?? dirname(file.path)])];
  const runEnvironment = await RunEnvironment.read(id, folders, env, [file.text, input]);
  const { masker } = runEnvironment;
  try {
    const projectFile = readProject(folders);
    const problems = (): Problem[] => [
      ...file.problems(),
      ...(projectFile?.problems() ?? []),
      ...runEnvironment.problems,
    ];
    // Repeated here rather than by the caller, which would read a named pipe again.
    const compiled = await untilReady(() => compile({ folders, runEnvironment, projectFile, problems }));
    return { ...compiled, runEnvironment, warnings: masker.value(compiled.warnings.map(formatProblem)) };
  } catch (error) {
    throw error instanceof RigError ? RigError.parse(masker.json(error.toJSON())) : error;
  }
}

/** With no policy there is one attempt. */
export function retriesOf(
  policy: { max_attempts?: number; backoff_sec?: number } | undefined,
): Pick<PlanStep, "maxAttempts" | "backoffMs"> {
  return {
    maxAttempts: policy ? (policy.max_attempts ?? DEFAULTS.attempts) : 1,
    backoffMs: (policy?.backoff_sec ?? DEFAULTS.backoffSec) * 1000,
  };
}
