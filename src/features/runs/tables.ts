import { and, gt, lt, type SQL, sql } from "drizzle-orm";
import { boolean, index, integer } from "drizzle-orm/pg-core";
import type { ErrorJson } from "../../api/errors.js";
import type { RunStatus, StepStatus } from "../../api/runs.js";
import type { Priority } from "../../api/vocabulary.js";
import type { JsonObject } from "../../base/json.js";
import { int53, name, payload, schema } from "../../platform/store/columns.js";
import type { LogLevel, Plan } from "./plan.js";

export const runs = schema.table(
  "runs",
  {
    id: name("id").primaryKey(),
    seq: int53("seq").notNull(),
    name: payload<string>("name").notNull(),
    file: payload<string>("file").notNull(),
    priority: name<Priority>("priority").notNull(),
    sourceSeat: name("source_seat").notNull(),
    sourceHost: name("source_host").notNull(),
    stepCount: integer("step_count").notNull(),
    /** A secret that was written into these two is stored as a seal, and `sealed` says whether there is any. */
    plan: payload<Plan>("plan").notNull(),
    inputs: payload<JsonObject>("inputs").notNull(),
    sealed: boolean("sealed").notNull(),
    /** Of each variable that a step needs, by which it is known again after a restart. */
    fingerprints: payload<Record<string, string>>("fingerprints").notNull(),

    status: name<RunStatus>("status").notNull(),
    outputs: payload<JsonObject>("outputs"),
    error: payload<ErrorJson>("error"),
    /** The events of its latest start or resume come after this one. */
    cursor: int53("cursor").notNull(),
    startedAt: int53("started_at").notNull(),
    finishedAt: int53("finished_at"),
    /** A person has seen that it failed, so it is not in the inbox. */
    dismissed: boolean("dismissed").notNull(),
  },
  (table) => [
    index("runs_by_seq").on(table.seq),
    index("runs_by_status").on(table.status, table.seq),
    index("runs_in_inbox").on(table.seq).where(sql`status = 'failed' and not dismissed`),
    index("runs_finished").on(table.finishedAt).where(sql`finished_at is not null`),
  ],
);

export type RunRow = typeof runs.$inferSelect;

/** A step has a row from its first change on. With no index but its key, a change stays on the row's page. */
export const steps = schema.table("run_steps", {
  /** `run/step` */
  id: name("id").primaryKey(),
  action: name("action").notNull(),
  status: name<StepStatus>("status").notNull(),
  attempts: integer("attempts").notNull(),
  /** The failed attempts that count against `maxAttempts`. A resume clears them. */
  failures: integer("failures").notNull(),
  /** How often it was rolled back. */
  round: integer("round").notNull(),
  debug: boolean("debug").notNull(),
  launchId: name("launch_id"),
  handle: name("handle"),
  /** With state filled in, and with references to variables and secrets as they were written. */
  config: payload<JsonObject>("config"),
  error: payload<ErrorJson>("error"),
  /** Of the state record that holds its output. */
  version: integer("version"),
  /** Of that output's JSON text. */
  size: integer("size").notNull(),
  /** Of its first attempt. */
  startedAt: int53("started_at"),
  /** When a running step times out, or a retrying one is tried again. */
  dueAt: int53("due_at"),
  finishedAt: int53("finished_at"),
});

export type StepRow = typeof steps.$inferSelect;

export function stepId(run: string, step: string): string {
  return `${run}/${step}`;
}

/** No id holds a `/`, and `0` is the character after it. */
export function stepsOf(run: string): SQL | undefined {
  return and(gt(steps.id, `${run}/`), lt(steps.id, `${run}0`));
}

/** What steps logged, masked. `text` is one line or several. */
export const stepLogs = schema.table(
  "run_logs",
  {
    seq: int53("seq").primaryKey(),
    run: name("run").notNull(),
    step: name("step").notNull(),
    at: int53("at").notNull(),
    level: name<LogLevel>("level").notNull(),
    text: payload<string>("text").notNull(),
    size: integer("size").notNull(),
  },
  (table) => [index("run_logs_by_run").on(table.run, table.seq)],
);

/** The latest run of each pipeline file. */
export const pipelines = schema.table("pipelines", {
  /** A digest of `file`. */
  id: name("id").primaryKey(),
  file: payload<string>("file").notNull(),
  run: name("run").notNull(),
});
