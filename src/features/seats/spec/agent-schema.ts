import { choice, type DataOf, filled, ignored, list, mapOf, record, text } from "../../../platform/files/schema.js";
import { DRAFT, PATH, PREFERENCES, RESTORE_POLICY, STARTUP, VERSION } from "./common-schema.js";
import { RUNTIME_RESOURCE_TYPES } from "./plan.js";

export const RESOURCE_KINDS = ["skills", "guidance", "subagents", "plugins", "runtime_resources"] as const;
export type ResourceKind = (typeof RESOURCE_KINDS)[number];

const ID = filled("The id by which a profile uses it.");

const LIFECYCLE = record("How a seat is restored.", {
  restore_policy: RESTORE_POLICY,
  ...ignored("execution_mode", "compaction_strategy", "mechanic"),
});

const RESOURCE_KEYS = { id: ID, path: PATH, ...ignored("on_restore") };
const RESOURCE = record("Write `{ id, path }`.", RESOURCE_KEYS, ["id", "path"]);
const GUIDANCE = record("Write `{ id, path }`.", { ...RESOURCE_KEYS, ...ignored("target", "merge") }, ["id", "path"]);
const RUNTIME_RESOURCE = record(
  "Write `{ id, path, runtime, type }`.",
  {
    ...RESOURCE_KEYS,
    runtime: filled("The runtime whose seats get it."),
    type: filled(`One of ${RUNTIME_RESOURCE_TYPES.join(", ")}.`),
  },
  ["id", "path", "runtime", "type"],
);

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
    skills: USED,
    guidance: USED,
    subagents: USED,
    plugins: USED,
    runtime_resources: USED,
    ...ignored("hooks"),
  }),
  ...ignored("activity"),
});

export const AGENT_SCHEMA = {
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
        skills: list("Folders that each hold a SKILL.md.", RESOURCE),
        guidance: list("Standing instructions.", GUIDANCE),
        subagents: list("Definitions of subagents.", RESOURCE),
        plugins: list("Plugins for the agent's CLI.", PLUGIN),
        runtime_resources: list("Settings for one runtime.", RUNTIME_RESOURCE),
        ...ignored("hooks"),
      }),
      profiles: mapOf("Profiles by name, such as `{ default: { uses: {} } }`.", PROFILE),
      startup: STARTUP,
    },
    ["name"],
  ),
};

export type AgentSpec = DataOf<typeof AGENT_SCHEMA>;
export type ProfileSpec = DataOf<typeof PROFILE>;
export type ResourceSpec = DataOf<typeof RESOURCE | typeof PLUGIN> &
  Partial<Omit<DataOf<typeof RUNTIME_RESOURCE>, "path">>;
