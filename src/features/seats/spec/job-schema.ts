import { LIMITS } from "../../../api/limits.js";
import { PRIORITIES } from "../../../api/vocabulary.js";
import { anyObject, choice, type DataOf, filled, list, record, text } from "../../../platform/files/schema.js";

/** What a schedule and a trigger share: the work that they start. */
const JOB = {
  id: text('An id is made of letters, digits, "_" and, after the first, "-".', {
    pattern: "^[A-Za-z0-9_][A-Za-z0-9_-]*$",
    maxLength: 64,
  }),
  to: filled("The seat or pool that gets an item, as pod-member@rig or pod-member@rig@host."),
  body: filled("The item's body: a template."),
  body_file: filled("A file that holds that template, relative to this file."),
  run: filled("The workflow to run, relative to this file."),
  input: anyObject("The run's inputs by name. Their text may hold templates."),
  priority: choice("Of the item or the run.", PRIORITIES),
};

const SCHEDULE = record(
  "Such as `{ id: audit, every: 6h, run: audit.yaml }`.",
  {
    ...JOB,
    cron: filled('Minute, hour, day, month and weekday, such as "0 8 * * 1-5".', { maxLength: 500 }),
    timezone: filled("The zone of `cron`, such as Europe/Paris. The default is the node's."),
    every: text("A whole number and one of s, m, h, d or w, such as 6h.", { pattern: "^[1-9][0-9]{0,5}[smhdw]$" }),
  },
  ["id"],
);

const TRIGGER = record(
  'Such as `{ id: pr, secret: "{{ secrets.PR_HOOK }}", run: audit.yaml }`.',
  {
    ...JOB,
    secret: filled('What the sender signs with, such as "{{ secrets.PR_HOOK }}".'),
    when: filled(`One expression, such as "{{ event.action == 'opened' }}". If it is false, nothing starts.`),
  },
  ["id", "secret"],
);

export const SCHEDULES = list("Work that starts at set times.", SCHEDULE, { maxItems: LIMITS.jobsPerRig });
export const TRIGGERS = list("Work that a webhook starts.", TRIGGER, { maxItems: LIMITS.jobsPerRig });

export type ScheduleSpec = DataOf<typeof SCHEDULE>;
export type TriggerSpec = DataOf<typeof TRIGGER>;
