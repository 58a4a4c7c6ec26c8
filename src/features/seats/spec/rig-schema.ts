import { LIMITS } from "../../../api/limits.js";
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
  mapOf,
  number,
  record,
  type Typed,
  text,
} from "../../../platform/files/schema.js";
import { BUDGET } from "./budget.js";
import { DRAFT, PATH, PREFERENCES, RESTORE_POLICY, STARTUP, VERSION } from "./common-schema.js";
import { SCHEDULES, TRIGGERS } from "./job-schema.js";
import { MERGE } from "./merge.js";
import { EDGE_KINDS, type EdgePlan } from "./plan.js";
import { ACCOUNT, SUPERVISE } from "./supervision.js";

export const DEFAULT_HEARTBEAT_SEC = 60;

function name(pattern: string, description: string): Typed<string> {
  return text(description, { pattern, maxLength: LIMITS.nameLength });
}

const ID = name("^[A-Za-z0-9_][A-Za-z0-9_-]*$", 'An id is made of letters, digits, "_" and, after the first, "-".');
const WORKTREE = either(
  "Gives the seat a git worktree and branch of its own: `true`, or `{ base, copy, setup }`.",
  flag("Whether the seat has a worktree.", { default: false }),
  record("How the worktree is made ready.", {
    base: filled("The branch, tag or commit that the seat's branch starts from, in place of HEAD."),
    copy: list(
      "Files and folders to copy in from the repository's own folder, such as `[.env]`.",
      filled("A path from the top of the repository, which stays inside it and outside `.git`.", {
        pattern: "^(?![/~]|[./]*$)(?!(.*/)?(\\.\\.|\\.git)(/|$))[^\\u0000\\n]*$",
      }),
    ),
    setup: filled(
      "A shell command that runs at the top of the worktree before the seat first starts, such as `npm ci`.",
    ),
  }),
);
const DOTTED_NAME = name(
  "^[A-Za-z0-9_][A-Za-z0-9._-]*$",
  'A name is made of letters, digits, "_" and, after the first, "-" and ".".',
);
const HOST = name("^[A-Za-z0-9][A-Za-z0-9._-]*$", "The id or alias of this host or a linked one, as in `rig host ls`.");
const LABEL = text("A name for people to read.");
const SUMMARY = text("What it is for.");
const PERMISSION_POLICY = text(
  "`builtin:yolo` turns the agent's prompts off; `builtin:auto` picks its automatic mode.",
);
const PERMISSIONS = record('Write `{ allow: ["npm test", "git commit"] }`.', {
  allow: list(
    "Commands that an agent may run without asking, with any further arguments.",
    text("The first words of one command, such as `npm test`, with no quotes, wildcards or operators.", {
      pattern: "^ *[\\w./][\\w@%+=:,./ -]*$",
    }),
  ),
});
const ARGUMENT = text("One argument. It is passed as written, with no shell.");

const ENV = {
  ...mapOf("Environment variables, such as `{ PORT: 8080 }`.", text("The variable's value.")),
  propertyNames: {
    pattern: "^[A-Za-z_][A-Za-z0-9_]*$",
    description: 'The name of a variable is made of letters, "_" and, after the first, digits.',
  },
};

export const MCP_SERVER = record("Either `{ command, args, env }` or `{ url, headers }`.", {
  command: filled("The program that serves MCP on its standard input and output. Its arguments go in `args`."),
  args: list("A list such as `[--days, 30]`.", ARGUMENT),
  env: ENV,
  url: text("An address that starts with http:// or https://.", { pattern: "^https?://" }),
  headers: mapOf("HTTP headers to send.", text("The header's value.")),
  ...ignored("type"),
});

export const MCP_SERVERS = {
  ...mapOf("MCP servers for the agents, by name.", MCP_SERVER),
  propertyNames: ID,
};

function edges(end: string): Typed<EdgePlan[]> {
  const kind = choice("With `delegates_to` the source launches first; with `spawned_by`, the target.", EDGE_KINDS);
  const edge = record("Write `{ kind, from, to }`.", { kind, from: filled(end), to: filled(end) }, [
    "kind",
    "from",
    "to",
  ]);
  return list("How members relate: a list of `{ kind, from, to }`.", edge);
}

const MEMBER = record(
  "One seat, such as `{ id: main, runtime: codex }`.",
  {
    id: ID,
    label: LABEL,
    role: text("What the agent is told that it is."),
    agent_ref: filled("The agent's folder, as `local:RELATIVE` or `path:ABSOLUTE`; or `builtin:terminal`."),
    profile: text("One of the agent's profiles."),
    ...PREFERENCES,
    cwd: { ...filled("The folder it works in, relative to this file."), default: "." },
    host: either(
      "Where it runs: a host, or a list of hosts to spread its replicas over.",
      HOST,
      list("A list such as `[build-1, build-2]`.", HOST, { minItems: 1 }),
    ),
    env: ENV,
    permission_policy: PERMISSION_POLICY,
    permissions: PERMISSIONS,
    restore_policy: RESTORE_POLICY,
    startup: STARTUP,
    command: { ...list("The program and its arguments, such as `[python3, worker.py]`.", ARGUMENT), minItems: 1 },
    args: list("Flags to add to an agent's command line, such as `[--add-dir, ../docs]`.", ARGUMENT),
    replicas: count("How many seats share this member's work."),
    worktree: WORKTREE,
    supervise: SUPERVISE,
    account: ACCOUNT,
    budget: BUDGET,
    heartbeat_sec: number("For how many seconds a worker may be silent on an item, up to a week.", {
      exclusiveMinimum: 0,
      maximum: 7 * 24 * 3600,
      default: DEFAULT_HEARTBEAT_SEC,
    }),
    input_schema: anyObject("A JSON Schema for the items that it takes."),
    output_schema: anyObject("A JSON Schema for its results."),
    ...ignored("compaction_strategy", "session_source", "starter_ref", "codex_config_profile", "orientation"),
    ...ignored("mechanic", "non_interruptive", "continuity_policy"),
  },
  ["id"],
);

const POD = record(
  "A group of seats, with an `id` and `members`.",
  {
    id: ID,
    label: LABEL,
    summary: SUMMARY,
    startup: STARTUP,
    members: list("A list such as `[{ id: main, runtime: codex }]`.", MEMBER),
    edges: edges("The id of a member of this pod."),
    ...ignored("continuity_policy"),
  },
  ["id", "members"],
);

const PODS = { ...list("A list of pods, each with an `id` and `members`.", POD), minItems: 1 };

export const RIG_SCHEMA = {
  $schema: DRAFT,
  title: "rigmesh rig file",
  if: { anyOf: [{ required: ["schedules"] }, { required: ["triggers"] }] },
  else: { required: ["pods"], properties: { pods: { description: PODS.description } } },
  ...record(
    "A rig file has a `name`, and `pods`, `schedules` or `triggers`.",
    {
      version: VERSION,
      name: DOTTED_NAME,
      summary: SUMMARY,
      host: HOST,
      culture_file: filled("Guidance for every seat: a path, relative to this file."),
      docs: list("Files for people to read.", record("Write `{ path: README.md }`.", { path: PATH }, ["path"])),
      startup: STARTUP,
      env: ENV,
      permission_policy: PERMISSION_POLICY,
      permissions: PERMISSIONS,
      supervise: SUPERVISE,
      account: ACCOUNT,
      budget: BUDGET,
      managed_blocks: mapOf(
        "By runtime, the name of the file in a seat's folder that takes its guidance.",
        DOTTED_NAME,
      ),
      mcp_servers: MCP_SERVERS,
      pods: PODS,
      merge: MERGE,
      schedules: SCHEDULES,
      triggers: TRIGGERS,
      edges: edges("A member, as `pod.member`."),
      ...ignored(
        "services",
        "workspace",
        "non_interruptive",
        "continuity_policy",
        "compaction_strategy",
        "orientation",
      ),
    },
    ["name"],
  ),
};

export type RigSpec = DataOf<typeof RIG_SCHEMA>;
export type PodSpec = DataOf<typeof POD>;
export type MemberSpec = DataOf<typeof MEMBER>;
export type McpServerSpec = DataOf<typeof MCP_SERVER>;
