import { AGENT_CLIS } from "../../api/agent-clis.js";
import type { ValidateRequest, Validation } from "../../api/gen/rigmesh/v1/seats.js";
import { isoTime } from "../../api/rpc.js";
import type { Clock } from "../../base/clock.js";
import { otherKind } from "../../platform/files/kind.js";
import { formatProblem, invalidFile, type Problem } from "../../platform/files/problem.js";
import { locateProgram } from "../../platform/process/find-program.js";
import { describeTiming, dueTimes, nextDue } from "../../platform/timer/timing.js";
import { findRigFile, noRigFile, type RigSource } from "./source.js";
import type { RigPlan, RuntimeName } from "./spec/plan.js";
import { readRig } from "./spec/read-rig.js";

const TIMES_SHOWN = 3;

/** What a layer above knows of schedules and triggers. */
export interface JobChecker {
  clock: Clock;
  /** Resolves to the warnings, or throws `invalid_file`. `unset` is what a missing variable or secret counts as. */
  check(
    source: Pick<RigSource, "plan" | "cwd">,
    env: NodeJS.ProcessEnv,
    unset: Problem["severity"],
  ): Promise<Problem[]>;
}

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
export async function validateRig(
  { target, directory, searchPath }: ValidateRequest,
  env: NodeJS.ProcessEnv,
  jobs: JobChecker,
): Promise<Validation> {
  const file = findRigFile(target, directory);
  if (!file) throw noRigFile(target, directory);
  const { plan, problems } = readRig(file);
  if (!plan) throw otherKind(file, "rig") ?? invalidFile(problems);
  problems.push(...missingPrograms(plan, searchPath));
  problems.push(...(await jobs.check({ plan, cwd: null }, env, "warning")));
  const schedules = (plan.jobs?.schedules ?? []).map(({ id, timing }) => {
    const times = dueTimes(timing, nextDue(timing, jobs.clock.now()), TIMES_SHOWN);
    return { id, when: describeTiming(timing), next: times.map((time) => isoTime(time)) };
  });
  const triggers = (plan.jobs?.triggers ?? []).map(({ id }) => `/hooks/${plan.name}/${id}`);
  const warnings = problems.map(formatProblem);
  return { file, name: plan.name, seatCount: plan.seats.length, problems, warnings, schedules, triggers };
}
