import {
  anyObject,
  choice,
  type DataOf,
  either,
  filled,
  flag,
  ignored,
  list,
  record,
  type Schema,
  text,
} from "../../platform/files/schema.js";
import { ENV } from "../runs/actions/process.js";
import { HTTP_KEYS } from "../runs/actions/request.js";
import { LOG_LEVEL, seconds } from "../runs/project.js";
import { RETRY_POLICY, STEP_NAME } from "../runs/workflow/schema.js";

const METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"];

export const KEYS_BY_TYPE = {
  script: {
    path: filled("The script's path, beside this file or under `working_dir`."),
    args: list("A list such as `[--since, 7]`.", text("An argument.")),
    env: ENV,
  },
  http: {
    ...HTTP_KEYS,
    method: choice("The default is GET for an agent with no input, and otherwise POST.", [
      ...METHODS,
      ...METHODS.map((method) => method.toLowerCase()),
    ]),
    health_check: record(
      "An address that must answer 200 before the request is sent.",
      { url: filled("The address to ask."), timeout_sec: seconds("Seconds to wait for it.") },
      ["url"],
    ),
  },
  docker: {
    image: { ...filled("The image to run, such as `alpine:3`."), pattern: "^[^-\\u0000][^\\u0000]*$" },
    ports: list('A list such as `["8080:80"]`.', filled("A port to publish, as `docker run -p` takes it.")),
    volumes: list("A list such as `[./data:/data:ro]`.", filled("A mount, as `docker run -v` takes it.")),
    command: either(
      "The container's command: a list of words, or a line that is split as a shell would.",
      text("A line."),
      list("A list of words.", text("A word.")),
    ),
    env: ENV,
  },
} satisfies Record<string, Record<string, Schema>>;

const TIMEOUT = seconds("Seconds that one attempt of an agent may take.");
const SHARED_SCHEMAS = anyObject("JSON Schemas by name, for `$ref` to point at.");

/** As in a workflow file, what an agent must have is checked by the compiler, so that it hides no other mistake. */
const AGENT = record(
  "An agent, with at least a `name` and a `type`.",
  {
    name: STEP_NAME,
    description: text("What the agent is for."),
    type: choice("How the agent runs.", ["script", "http", "docker"]),
    depends_on: list("A list of the agents that come first, such as `[collect]`.", filled("An agent's name.")),
    timeout_sec: TIMEOUT,
    log_level: LOG_LEVEL,
    retry_policy: RETRY_POLICY,
    idempotent: flag("Whether an interrupted attempt may be repeated without asking."),
    tools: list("Commands that must be on PATH, such as `[git, jq]`.", filled("A command.")),
    memory: choice("`persistent` gives it a MEMORY_DIR that outlives runs.", ["persistent", "ephemeral", "none"]),
    input_schema: anyObject("A JSON Schema for its input."),
    output_schema: anyObject("A JSON Schema for its output. `name` renames the output file."),
    ...KEYS_BY_TYPE.script,
    ...KEYS_BY_TYPE.http,
    ...KEYS_BY_TYPE.docker,
  },
  ["name"],
);

export const PIPELINE_SCHEMA = record(
  "An agent pipeline: a graph of scripts, HTTP calls and containers.",
  {
    version: text("The version of the format: 1.0."),
    name: filled("Its name in `rig list`. The default is the name of its folder."),
    description: text("What the pipeline does."),
    global: record("Settings for all agents.", {
      timeout_sec: TIMEOUT,
      log_level: LOG_LEVEL,
      working_dir: filled("The folder for inputs, outputs and logs. The default is ./workspaces."),
      cleanup_on_start: flag("Whether `rig up` first empties `working_dir`."),
      templates: flag("Allows templates other than {{ secrets.NAME }}."),
    }),
    agents: { ...list("A list of agents.", AGENT), minItems: 1 },
    definitions: SHARED_SCHEMAS,
    $defs: SHARED_SCHEMAS,
    schemas: SHARED_SCHEMAS,
    ...ignored("metadata"),
  },
  ["agents"],
);

export type AgentSpec = DataOf<typeof AGENT>;
export type PipelineSpec = DataOf<typeof PIPELINE_SCHEMA>;
