import { getTableColumns, type SQL, sql } from "drizzle-orm";
import { boolean, index, integer, text } from "drizzle-orm/pg-core";
import type { ErrorJson } from "../../api/errors.js";
import type { RunStatus, StepStatus } from "../../api/runs.js";
import type { Priority } from "../../api/vocabulary.js";
import type { JsonObject } from "../../base/json.js";
import { int53, name, payload, schema } from "../../platform/store/columns.js";
import { keysUnder } from "../../platform/store/key-range.js";
import type { Plan } from "./plan.js";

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
    /** A secret in these two is stored as a seal. If there is any, `sealed` is set and the vault has both whole. */
    plan: payload<Plan>("plan").notNull(),
    inputs: payload<JsonObject>("inputs").notNull(),
    sealed: boolean("sealed").notNull(),
    /** Of each variable that a step needs, by which it is recognized if the vault cannot be read. */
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

const { inputs: _inputs, ...head } = getTableColumns(runs);
/** All but the inputs, which may be large. */
export const RUN_HEAD = head;
export type RunHead = Omit<RunRow, "inputs">;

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
  /** How far ahead `dueAt` was when it was set. The step waits no longer, whatever the clock does. */
  waitMs: int53("wait_ms"),
});

const { action: _action, config: _config, ...state } = getTableColumns(steps);
export const STEP_STATE = state;

export type StepRow = typeof steps.$inferSelect;

export function stepId(run: string, step: string): string {
  return `${run}/${step}`;
}

export function stepsOf(run: string): SQL | undefined {
  return keysUnder(steps.id, run);
}

/** See `Vault`. */
export const vaultEntries = schema.table("run_vault", {
  id: name("id").primaryKey(),
  encrypted: text("encrypted").notNull(),
});

/** The latest run of each pipeline file. */
export const pipelines = schema.table("pipelines", {
  /** A digest of `file`. */
  id: name("id").primaryKey(),
  file: payload<string>("file").notNull(),
  run: name("run").notNull(),
});
