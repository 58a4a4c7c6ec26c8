import { dirname } from "node:path";
import { withoutCallerContext } from "../../api/caller-environment.js";
import { RunEnvironment } from "../runs/run-environment.js";
import type { Lifecycle } from "../seats/lifecycle.js";
import { reread } from "../seats/source.js";
import { type JobsPlan, lacksValues } from "../seats/spec/jobs.js";
import type { RigRecord } from "../seats/tables.js";

/** What the jobs of one rig run with. */
export interface JobValues {
  /** The rig file's. */
  folder: string;
  /** With the values that the stored plan lacks. */
  jobs: JobsPlan;
  environment: RunEnvironment;
}

/** The caller's environment and the rig's `env`, with the `.env` and `secrets.yaml` beside the file or else in `cwd`. */
export async function readValues(
  { file, cwd }: { file: string; cwd: string | null },
  jobs: JobsPlan,
  callerEnv: NodeJS.ProcessEnv,
): Promise<JobValues> {
  const folder = dirname(file);
  const env = { ...withoutCallerContext(callerEnv), ...jobs.env };
  const environment = await RunEnvironment.read("", [...new Set([folder, cwd ?? folder])], env, []);
  return { folder, jobs, environment: environment.checked() };
}

/** The rig's jobs with the values that its stored plan lacks. */
export function wholeJobs(lifecycle: Lifecycle, record: RigRecord, stored: JobsPlan): JobsPlan {
  const last = lifecycle.lastUp.get(record.name);
  return last?.jobs ?? (lacksValues(stored) ? reread(record).plan.jobs : undefined) ?? stored;
}

/** As for a restored seat: what `rig up` gave or, if the node has started since, the node's environment and the file. */
export async function valuesOfRig(lifecycle: Lifecycle, record: RigRecord, stored: JobsPlan): Promise<JobValues> {
  const env = lifecycle.lastUp.get(record.name)?.env ?? process.env;
  return readValues({ file: record.plan.file, cwd: record.cwd }, wholeJobs(lifecycle, record, stored), env);
}
