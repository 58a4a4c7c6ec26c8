import type { InputSource } from "../../api/runs.js";
import type { JsonObject } from "../../base/json.js";
import type { McpServerPlan } from "../seats/spec/plan.js";

export const LOG_LEVELS = ["debug", "info", "warn", "error"] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** What every file format compiles to. It is plain JSON, and a run keeps its own copy. */
export interface Plan {
  /** The kind of file it came from, such as `workflow`. */
  format: string;
  name: string;
  /** Absolute. Steps run in its folder. */
  file: string;
  /** Where `.env` and `secrets.yaml` are looked for. The first folder wins. */
  folders: string[];
  /** Each after those it depends on. */
  steps: PlanStep[];
  /** Templates, rendered when every step is done. */
  outputs: JsonObject;
  outputNeeds: Needs;
  /** Whether a failure keeps every other step from starting, or only its descendants. */
  failureStops: "run" | "descendants";
  maxParallel: number;
  settings: Settings;
}

/** For the actions of a format. The engine never renders them. */
export interface Settings {
  llmProvider?: string | undefined;
  mcpServers?: Record<string, McpServerPlan>;
  /** By which an edit of a pipeline's file is noticed. */
  version?: string;
}

export interface PlanStep {
  name: string;
  /** A key of the engine's `Actions`. */
  action: string;
  /** Every string in it, at any depth, is a template. */
  config: JsonObject;
  dependsOn: string[];
  inputFrom: InputSource;
  needs: Needs;
  /** One expression, or a constant. */
  when?: string | boolean;
  /** What follows the last failed attempt. */
  onFailure: "fail" | "skip" | "ask";
  maxAttempts: number;
  /** The wait before the second attempt; it doubles for each later one. */
  backoffMs: number;
  /** For each attempt, unless `config.timeout` says otherwise. Unset means none. */
  timeoutMs?: number;
  /** Whether an interrupted attempt may be repeated without asking. */
  idempotent: boolean;
  logLevel: LogLevel;
  /** JSON Schemas that stand alone: a `$ref` may only point into the schema itself. */
  inputSchema?: JsonObject;
  outputSchema?: JsonObject;
  /** It may end with no output at all, whatever its schema says. */
  outputOptional?: boolean;
  /** For an action that works through files. Unlike `config`, these are also at hand in `recover`. */
  files?: StepFiles;
}

/** Absolute paths, all in `workspace`. */
export interface StepFiles {
  workspace: string;
  input: string;
  output: string;
  log: string;
  memory?: string | undefined;
}

/** What must be at hand before templates are rendered. */
export interface Needs {
  /** The steps whose outputs they read, or every ancestor if that cannot be told from the text. */
  steps: string[] | "ancestors";
  /** False if they are known not to read the run's inputs. */
  inputs?: boolean;
  /** The variables, and the secrets as `secrets.NAME`, that must have the values that the run was given. */
  variables: string[];
}

/** The input of a step that says nothing about it. */
export function defaultInput(dependsOn: string[]): InputSource {
  return dependsOn.length > 1 ? Object.fromEntries(dependsOn.map((name) => [name, name])) : (dependsOn[0] ?? null);
}
