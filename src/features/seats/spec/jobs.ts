import type { Priority } from "../../../api/vocabulary.js";
import { mapValues } from "../../../base/collections.js";
import type { JsonObject } from "../../../base/json.js";
import { didYouMean } from "../../../base/nearest.js";
import type { DataFile } from "../../../platform/files/data-file.js";
import { readSource } from "../../../platform/files/source.js";
import { cronFault, isTimeZone, type Timing } from "../../../platform/timer/timing.js";
import { checkDestination } from "./destination.js";
import type { ScheduleSpec, TriggerSpec } from "./job-schema.js";
import { isOneExpression, type Need, scanTemplates } from "./job-templates.js";
import type { Member } from "./members.js";
import { type Place, present, within } from "./place.js";
import type { RigSpec } from "./rig-schema.js";

export type ItemWork = { to: string; body: string } | { to: string; bodyFile: string };
export type RunWork = { run: string; input: JsonObject };

/** A job is a schedule or a trigger: something that starts an item or a run with nobody there. */
export interface JobPlan {
  id: string;
  work: ItemWork | RunWork;
  priority: Priority;
  needs: Need[];
  line: number;
  column: number;
}

export interface SchedulePlan extends JobPlan {
  timing: Timing;
}

export interface TriggerPlan extends JobPlan {
  secret: string;
  when?: string | undefined;
}

export interface JobsPlan {
  /** The rig's own `env`. */
  env: Record<string, string>;
  schedules: SchedulePlan[];
  triggers: TriggerPlan[];
}

const NAMES_A_SECRET = /^\{\{\s*(secrets|env)\.[\w-]+\s*\}\}$/;

/** The plan as it may be stored: without the values of variables, or a secret that the file spells out. */
export function withoutValues({ env, schedules, triggers }: JobsPlan): JobsPlan {
  const blanked = triggers.map((each) => (NAMES_A_SECRET.test(each.secret) ? each : { ...each, secret: "" }));
  return { env: mapValues(env, () => ""), schedules, triggers: blanked };
}

export function lacksValues({ env, triggers }: JobsPlan): boolean {
  return Object.keys(env).length > 0 || triggers.some(({ secret }) => secret === "");
}

/** Undefined for a rig that runs nothing outside its seats. */
export function planJobs(file: DataFile<RigSpec>, rig: RigSpec, members: Member[]): JobsPlan | undefined {
  if (!rig.schedules?.length && !rig.triggers?.length && !rig.merge?.check) return undefined;
  const planAll = <Spec extends ScheduleSpec | TriggerSpec, Plan>(
    key: string,
    specs: Spec[] | undefined,
    plan: (place: Place, spec: Spec) => Plan | undefined,
  ): Plan[] => {
    const ids = new Set<string>();
    return (specs ?? []).flatMap((spec, index) => {
      const place = { file, at: [key, index] };
      if (ids.has(spec.id)) file.error([key, index, "id"], `Two ${key} have the id "${spec.id}".`, "Rename one.");
      ids.add(spec.id);
      if (spec.to !== undefined) checkDestination(within(place, "to"), spec.to, rig, members);
      return plan(place, spec) ?? [];
    });
  };
  return {
    env: rig.env ?? {},
    schedules: planAll("schedules", rig.schedules, planSchedule),
    triggers: planAll("triggers", rig.triggers, planTrigger),
  };
}

function planSchedule(place: Place, spec: ScheduleSpec): SchedulePlan | undefined {
  const [job, timing] = [planJob(place, spec, "due"), timingOf(place, spec)];
  return job && timing && { timing, ...job };
}

function timingOf({ file, at }: Place, { cron, timezone, every }: ScheduleSpec): Timing | undefined {
  if (every !== undefined && cron === undefined) {
    if (timezone !== undefined) file.warn([...at, "timezone"], "`every` has no use for a zone.", "Remove it.");
    return { every };
  }
  if (every !== undefined || cron === undefined) {
    const message = "A schedule needs either `cron` or `every`.";
    file.error([...at, "every"], message, 'Give one of them, such as `cron: "0 8 * * 1-5"` or `every: 6h`.');
    return undefined;
  }
  const known = timezone === undefined || isTimeZone(timezone);
  if (!known) {
    const hint = didYouMean(timezone, Intl.supportedValuesOf("timeZone"), "Give a name such as Europe/Paris, or UTC.");
    file.error([...at, "timezone"], `"${timezone}" is not a time zone.`, hint);
  }
  const line = cron.trim().replace(/\s+/g, " ");
  const fault = cronFault(line, known ? timezone : undefined);
  const hint = 'Write the minute, hour, day, month and weekday, such as "0 8 * * 1-5".';
  if (fault) file.error([...at, "cron"], `"${line}" is not a cron line: ${fault}.`, hint);
  return { cron: line, timezone };
}

function planTrigger(place: Place, spec: TriggerSpec): TriggerPlan | undefined {
  const { secret, when } = spec;
  const job = planJob(place, spec, "event");
  const needs = scanTemplates(within(place, "secret"), secret, ["env", "secrets"]);
  scanTemplates(within(place, "when"), when, ["event", "env", "secrets"]);
  if (when !== undefined && !isOneExpression(when)) {
    const hint = `Put all of it in the braces: "{{ event.action == 'opened' }}".`;
    place.file.error([...place.at, "when"], "A condition must be one whole expression.", hint);
  }
  return job && { ...job, secret, when, needs: [...needs, ...job.needs] };
}

/** `cause` is the name under which its templates see what set it off. */
function planJob(place: Place, spec: ScheduleSpec | TriggerSpec, cause: string): JobPlan | undefined {
  const { file, at } = place;
  const { id, to, body, body_file: bodyFile, run, input, priority = "routine" } = spec;
  const job = (work: JobPlan["work"], needs: Need[]): JobPlan => ({ id, work, priority, needs, ...file.position(at) });
  if (run !== undefined && (to ?? body ?? bodyFile) === undefined) {
    present(within(place, "run"), file.resolve(run), "file");
    const needs = scanTemplates(within(place, "input"), input, [cause, "env", "secrets"]);
    return job({ run: file.resolve(run), input: input ?? {} }, needs);
  }
  if (to !== undefined && (run ?? input) === undefined) {
    if (body !== undefined && bodyFile === undefined)
      return job({ to, body }, scanTemplates(within(place, "body"), body, [cause, "env"]));
    if (bodyFile !== undefined && body === undefined) {
      const [where, path] = [within(place, "body_file"), file.resolve(bodyFile)];
      if (!present(where, path, "file")) return undefined;
      const { text, fault } = readSource(path);
      if (fault) file.error(where.at, `${path}: ${fault.message}`, fault.hint);
      return job({ to, bodyFile: path }, scanTemplates(where, text, [cause, "env"]));
    }
  }
  const hint = "Give `to` with either `body` or `body_file`, or else `run` with its `input`.";
  file.error(at, `"${id}" must make either an item or a run.`, hint);
  return undefined;
}
