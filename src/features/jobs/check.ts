import { RigError, refusalOnly } from "../../api/errors.js";
import { isoTime } from "../../api/rpc.js";
import { stringifyJson } from "../../base/json.js";
import { hasErrors, invalidFile, type Problem } from "../../platform/files/problem.js";
import { SECRET_PREFIX } from "../runs/run-environment.js";
import type { JobPlan, TriggerPlan } from "../seats/spec/jobs.js";
import type { JobChecker } from "../seats/validate.js";
import { rendering } from "./render.js";
import type { JobStarter } from "./starter.js";
import { type JobValues, readValues } from "./values.js";

/** What a trigger's sender signs with. It is never empty, since anyone could sign with that. */
export async function secretOf({ id, secret }: TriggerPlan, { environment }: JobValues): Promise<string> {
  const text = (await rendering(environment, undefined, (renderer) => renderer.pieces(secret).join(""))).trim();
  if (text !== "") return text;
  const hint = "Give it a long random value, such as that of `openssl rand -hex 32`, and run `rig up` again.";
  throw new RigError("variable_missing", `The secret of the trigger ${id} is empty.`, hint);
}

/** Checks what a rig file alone cannot tell: that its jobs have their values, and that their workflows can run. */
export function jobChecker(starter: JobStarter): JobChecker {
  const { clock } = starter.engine.store;
  const check: JobChecker["check"] = async ({ plan: { file, jobs }, cwd }, env, unset) => {
    if (!jobs || jobs.schedules.length + jobs.triggers.length === 0) return [];
    const values = await readValues({ file, cwd }, jobs, env);
    const { environment } = values;
    const problems: Problem[] = [...environment.problems];
    const checked = new Set<string>();

    async function checkWork({ work }: JobPlan, isSchedule: boolean): Promise<void> {
      if (!("run" in work)) return;
      const key = stringifyJson([work.run, isSchedule && work.input]);
      if (checked.has(key)) return;
      checked.add(key);
      const due = isoTime(clock.now());
      const input = isSchedule ? await rendering(environment, { due }, (each) => each.value(work.input)) : undefined;
      await starter.check(work, values, input);
    }

    async function checkJob(job: JobPlan, more: () => Promise<void>): Promise<void> {
      const missing = job.needs.filter(({ name }) => environment.value(name) === undefined);
      for (const { name, line, column } of missing) {
        const [what, hint] = name.startsWith(SECRET_PREFIX)
          ? [`secret ${name.slice(SECRET_PREFIX.length)}`, "Put it in secrets.yaml beside this file."]
          : [`variable ${name}`, "Set it, or put it in .env beside this file."];
        problems.push({ severity: unset, file, line, column, message: `The ${what} is not set.`, hint });
      }
      const fault = missing.length === 0 && (await more().catch(refusalOnly));
      if (!fault) return;
      // It names its own file and lines.
      if (fault.code === "invalid_file") throw fault;
      const [message, hint] = [`"${job.id}" cannot start its work. ${fault.message}`, fault.hint];
      problems.push({ severity: "error", file, line: job.line, column: job.column, message, hint });
    }

    for (const schedule of jobs.schedules) await checkJob(schedule, () => checkWork(schedule, true));
    for (const trigger of jobs.triggers)
      await checkJob(trigger, () => secretOf(trigger, values).then(() => checkWork(trigger, false)));
    if (hasErrors(problems)) throw invalidFile(environment.masker.value(problems));
    return environment.masker.value(problems);
  };
  return { clock, check };
}
