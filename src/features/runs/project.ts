import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { cachedFiles } from "../../platform/files/cache.js";
import type { DataFile } from "../../platform/files/data-file.js";
import {
  choice,
  count,
  type DataOf,
  filled,
  list,
  mapOf,
  number,
  record,
  type Typed,
  text,
} from "../../platform/files/schema.js";
import type { LogLevel } from "./plan.js";

const LLM_PROVIDERS = ["openai", "anthropic", "ollama"] as const;

/** A timer cannot wait much longer than 24 days. */
export const LONGEST_WAIT_SEC = 2_000_000;

export function seconds(description: string): Typed<number> {
  return number(description, { exclusiveMinimum: 0, maximum: LONGEST_WAIT_SEC });
}

const LEVELS: Record<string, LogLevel> = {
  debug: "debug",
  info: "info",
  warn: "warn",
  warning: "warn",
  error: "error",
  critical: "error",
};

export const LOG_LEVEL = choice(
  "The least severe lines that are kept: debug, info, warn or error.",
  Object.keys(LEVELS).flatMap((level) => [level, level.toUpperCase()]),
);

export function logLevelOf(written = "info"): LogLevel {
  return LEVELS[written.toLowerCase()] ?? "info";
}

const PANE_SIZE = text("A number of cells, or a share of the window such as 30%.", {
  pattern: "^([1-9]\\d{0,3}|([1-9]\\d?|100)%)$",
});

const TMUX = record("The panes of an agent pipeline.", {
  session_name: filled("The name of its tmux session. The default is the pipeline's name."),
  layout: choice("One of tmux's layouts.", [
    "tiled",
    "even-horizontal",
    "even-vertical",
    "main-horizontal",
    "main-vertical",
  ]),
  default_shell: filled("The shell for start commands, and for windows that you open."),
  pane_options: list(
    "A list such as `[{ name: collect, height: 30% }]`.",
    record(
      "The options of one agent's pane.",
      {
        name: filled("The agent's name."),
        height: PANE_SIZE,
        width: PANE_SIZE,
        start_command: filled("A shell command, run in a pane of its own beside the agent's."),
      },
      ["name"],
    ),
  ),
});

export const PROJECT_SCHEMA = record("Settings for the workflows and pipelines in this folder.", {
  llm_provider: choice("Whose API `llm_invoke` speaks.", LLM_PROVIDERS),
  timeout: seconds("Seconds that a step may take, unless it sets its own."),
  max_parallel: count("How many steps of one run may run at once."),
  log_level: LOG_LEVEL,
  tmux: TMUX,
  storage: { description: "Accepted, with no effect: runs are kept in the node's database." },
});

export const SECRETS_SCHEMA = mapOf("Secrets by name.", text("The secret's value, as text."));

const openProject = cachedFiles(PROJECT_SCHEMA);

/** The first of `names` in the first folder that has one. */
function findFile(folders: string[], ...names: string[]): string | undefined {
  return folders
    .flatMap((folder) => names.map((name) => join(folder, name)))
    .find((path) => existsSync(path) && statSync(path).isFile());
}

export function readProject(folders: string[]): DataFile<ProjectSpec> | undefined {
  const path = findFile(folders, ".openrig.yaml", ".openrig.yml", "openmontage.yaml", "openmontage.yml");
  const file = path === undefined ? undefined : openProject(path);
  if (file?.data?.storage !== undefined) {
    file.warn(["storage"], "The `storage` block is ignored.", "Runs are kept in the node's database.");
  }
  return file;
}

export type ProjectSpec = DataOf<typeof PROJECT_SCHEMA>;
export type PaneOptions = NonNullable<DataOf<typeof TMUX>["pane_options"]>[number];
