import { AGENT_CLIS } from "../../api/agent-clis.js";
import type { Validation } from "../../api/gen/rigmesh/v1/seats.js";
import { otherKind } from "../../platform/files/kind.js";
import { formatProblem, invalidFile, type Problem } from "../../platform/files/problem.js";
import { locateProgram } from "../../platform/process/find-program.js";
import { findRigFile, noRigFile } from "./source.js";
import type { RigPlan, RuntimeName } from "./spec/plan.js";
import { readRig } from "./spec/read-rig.js";

const CLIS: Partial<Record<RuntimeName, { program: string; install: string }>> = AGENT_CLIS;

/** Only warnings: the file may be meant for another machine. */
function missingPrograms({ file, seats }: RigPlan, searchPath: string): Problem[] {
  const missing = new Map<string, { seat: string; install?: string }>();
  for (const { name, runtime, command, cwd, env } of seats) {
    const program = CLIS[runtime]?.program ?? command?.[0];
    if (program && !missing.has(program) && !locateProgram(program, cwd, env.PATH ?? searchPath)) {
      missing.set(program, { seat: name, install: CLIS[runtime]?.install });
    }
  }
  return [...missing].map(([program, { seat, install }]) => ({
    ...{ severity: "warning", file, line: 1, column: 1 },
    message: `${seat} runs "${program}", which is not installed here.`,
    hint: install ? `Install it with \`${install}\`.` : "Install it before `rig up`.",
  }));
}

/** Throws `invalid_file`, with every problem, if any is an error. */
export function validateRig(target: string, directory: string, searchPath: string): Validation {
  const file = findRigFile(target, directory);
  if (!file) throw noRigFile(target, directory);
  const { plan, problems } = readRig(file);
  if (!plan) throw otherKind(file, "rig") ?? invalidFile(problems);
  problems.push(...missingPrograms(plan, searchPath));
  return { file, name: plan.name, seatCount: plan.seats.length, problems, warnings: problems.map(formatProblem) };
}
