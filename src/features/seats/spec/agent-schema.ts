import { choice, filled, ignored, list, mapOf, record, type Schema, text } from "../../../platform/files/schema.js";
import {
  DRAFT,
  PATH,
  PREFERENCES,
  type Preferences,
  RESTORE_POLICY,
  STARTUP,
  type Startup,
  VERSION,
} from "./common-schema.js";
import { type RestorePolicy, RUNTIME_RESOURCE_TYPES } from "./plan.js";

export const RESOURCE_KINDS = ["skills", "guidance", "subagents", "plugins", "runtime_resources"] as const;
export type ResourceKind = (typeof RESOURCE_KINDS)[number];

/** A plugin has a `source`, and every other kind a `path`. Only runtime resources have `runtime` and `type`. */
export type ResourceSpec = { id: string; runtime?: string; type?: string } & (
  | { path: string }
  | { source: { path: string } }
);

interface Lifecycle {
  restore_policy?: RestorePolicy;
}

export interface ProfileSpec {
  preferences?: Preferences;
  lifecycle?: Lifecycle;
  startup?: Startup;
  uses?: Partial<Record<ResourceKind, string[]>>;
}

export interface AgentSpec {
  name: string;
  defaults?: Preferences & { lifecycle?: Lifecycle };
  imports?: { ref: string }[];
  resources?: Partial<Record<ResourceKind, ResourceSpec[]>>;
  profiles?: Record<string, ProfileSpec>;
  startup?: Startup;
}

const ID = filled("The id by which a profile uses it.");

const LIFECYCLE = record("How a seat is restored.", {
  restore_policy: RESTORE_POLICY,
  ...ignored("execution_mode", "compaction_strategy", "mechanic"),
});

function resources(description: string, more: Record<string, Schema> = {}, required: string[] = []): Schema {
  const keys = ["id", "path", ...required];
  const properties = { id: ID, path: PATH, ...ignored("on_restore"), ...more };
  return list(description, record(`Write \`{ ${keys.join(", ")} }\`.`, properties, keys));
}

const PLUGIN = record(
  "Write `{ id, source: { kind: local, path } }`.",
  {
    id: ID,
    source: record("Where its folder is.", { kind: choice("Plugins are read from disk.", ["local"]), path: PATH }, [
      "path",
    ]),
    ...ignored("plugin_type", "on_restore"),
  },
  ["id", "source"],
);

const USED = list("A list of ids, such as `[review]`.", filled("A resource's `id`, or `IMPORT:id`."));

const PROFILE = record("One way to run this agent.", {
  summary: text("What the profile is for."),
  preferences: record("These beat the agent's defaults.", PREFERENCES),
  lifecycle: LIFECYCLE,
  startup: STARTUP,
  uses: record("The resources that a seat with this profile gets, by kind.", {
    ...Object.fromEntries(RESOURCE_KINDS.map((kind) => [kind, USED])),
    ...ignored("hooks"),
  }),
  ...ignored("activity"),
});

export const AGENT_SCHEMA: Schema = {
  $schema: DRAFT,
  title: "rigmesh agent file",
  ...record(
    "An agent file has a `name`, and usually `resources` and `profiles`.",
    {
      name: filled("The agent's name. A file that imports this one writes it before a resource's id."),
      version: VERSION,
      description: text("What the agent is for."),
      summary: text("What the agent is for, in short."),
      defaults: record("Used where neither the member nor the profile says.", { ...PREFERENCES, lifecycle: LIFECYCLE }),
      imports: list(
        "Other agents whose resources the profiles may use.",
        record(
          "Write `{ ref: local:../common }`.",
          { ref: filled("An agent's folder, as `local:RELATIVE` or `path:ABSOLUTE`."), ...ignored("version") },
          ["ref"],
        ),
      ),
      resources: record("What the profiles can use, by kind.", {
        skills: resources("Folders that each hold a SKILL.md."),
        guidance: resources("Standing instructions.", ignored("target", "merge")),
        subagents: resources("Definitions of subagents."),
        plugins: list("Plugins for the agent's CLI.", PLUGIN),
        runtime_resources: resources(
          "Settings for one runtime.",
          {
            runtime: filled("The runtime whose seats get it."),
            type: filled(`One of ${RUNTIME_RESOURCE_TYPES.join(", ")}.`),
          },
          ["runtime", "type"],
        ),
        ...ignored("hooks"),
      }),
      profiles: mapOf("Profiles by name, such as `{ default: { uses: {} } }`.", PROFILE),
      startup: STARTUP,
    },
    ["name"],
  ),
};
