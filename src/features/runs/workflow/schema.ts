import { LIMITS } from "../../../api/limits.js";
import type { JsonObject } from "../../../base/json.js";
import {
  anyObject,
  choice,
  count,
  type DataOf,
  either,
  filled,
  flag,
  ignored,
  list,
  number,
  record,
  type Schema,
  type Typed,
  text,
} from "../../../platform/files/schema.js";
import type { Action } from "../action.js";
import { seconds } from "../project.js";
import { SERVERS_SCHEMA } from "./mcp-servers.js";

const FAILURE_POLICIES = ["fail", "retry", "skip", "fallback_to_human"] as const;

/** A name ends up in a template, a header and a command line. */
export const STEP_NAME = text('A name of letters, digits, "_" and "-".', {
  pattern: "^\\w[\\w-]*$",
  maxLength: LIMITS.nameLength,
});

export const RETRY_POLICY = record("How often to try, and how long to wait between.", {
  max_attempts: count("How many attempts in all."),
  backoff_sec: number("Seconds before the second attempt; each later wait doubles.", { minimum: 0 }),
});

const SHAPE: Schema = {
  type: ["object", "string"],
  description: "A type word, a JSON Schema, or a map of names to those.",
};

const ANY_CONFIG: Record<string, Schema> = {
  timeout: {
    ...seconds("Seconds that one attempt may take."),
    type: ["number", "string"],
    pattern: "^[\\d.]+$|\\{\\{",
  },
  debug: flag("Prints the state before and after the step."),
};

function configOf(properties: Record<string, Schema>): Typed<JsonObject> {
  return {
    ...anyObject("The action's settings, and any keys of your own."),
    properties: { ...properties, ...ANY_CONFIG },
    additionalProperties: true,
  };
}

/**
 * The schema of a workflow file with these actions. What a step must have is checked by the compiler, because a
 * missing key here would hide every other mistake in the list of steps.
 */
export function workflowSchema(actions: ReadonlyMap<string, Pick<Action, "config">>) {
  const usable = [...actions].flatMap(([name, { config }]) => (config ? { name, config } : []));
  const step = record(
    "A step, with at least a `name` and an `action`.",
    {
      name: STEP_NAME,
      description: text("What the step is for."),
      action: choice(
        "What the step does.",
        usable.map(({ name }) => name),
      ),
      config: configOf({}),
      depends_on: list("A list of the steps that come first, such as `[fetch]`.", filled("A step's name.")),
      when: either('A condition such as "{{ state.inputs.count > 3 }}".', text("A template."), flag("A constant.")),
      on_failure: choice("What follows a failure.", FAILURE_POLICIES),
      retry_policy: RETRY_POLICY,
      idempotent: flag("Whether an interrupted attempt may be repeated without asking."),
      input_schema: SHAPE,
      output_schema: SHAPE,
    },
    ["name"],
  );
  const allOf = usable.map(({ name, config }) => ({
    if: { properties: { action: { const: name } }, required: ["action"] },
    // biome-ignore lint/suspicious/noThenProperty: a JSON Schema keyword
    then: { properties: { config: configOf(config.properties) } },
  }));
  return record(
    "A workflow: a graph of steps.",
    {
      metadata: {
        ...record("What the workflow is.", {
          name: filled("Its name in `rig list`."),
          description: text("What it does."),
        }),
        additionalProperties: true,
      },
      inputs: anyObject("By name: a type word, a JSON Schema, or a map of names to those."),
      steps: { ...list("A list of steps.", { ...step, allOf }), minItems: 1 },
      outputs: anyObject("The run's results by name, as templates."),
      mcp_servers: SERVERS_SCHEMA,
      ...ignored("version"),
    },
    ["steps"],
  );
}

export type StepSpec = WorkflowSpec["steps"][number];
export type WorkflowSpec = DataOf<ReturnType<typeof workflowSchema>>;
