// A rig with every reference followed and every default filled in: plain JSON data, with absolute paths.
// It comes from `readRig(path, { cwd? }): { plan?: RigPlan; problems: Problem[] }` in ./read-rig.ts, which is
// synchronous and gives a plan only if no problem is an error. `cwd` replaces the folder of every seat.

import type { BudgetPlan } from "./budget.js";
import type { JobsPlan } from "./jobs.js";
import type { MergePlan } from "./merge.js";
import type { SuperviseSpec } from "./supervision.js";

export const RUNTIMES = ["stub", "terminal", "command", "claude-code", "codex", "pi", "worker"] as const;
export const EDGE_KINDS = ["delegates_to", "spawned_by", "can_observe", "collaborates_with", "escalates_to"] as const;
export const RESTORE_POLICIES = ["resume_if_possible", "relaunch_fresh", "checkpoint_only"] as const;
export const OCCASIONS = ["fresh_start", "restore"] as const;
export const PHASES = ["after_files", "after_ready"] as const;
export const RUNTIME_RESOURCE_TYPES = [
  "claude_settings_fragment",
  "claude_mcp_fragment",
  "codex_config_fragment",
  "claude_activity_hooks",
] as const;

export type RuntimeName = (typeof RUNTIMES)[number];
export type EdgeKind = (typeof EDGE_KINDS)[number];
export type RestorePolicy = (typeof RESTORE_POLICIES)[number];
export type Occasion = (typeof OCCASIONS)[number];
export type Phase = (typeof PHASES)[number];
export type RuntimeResourceType = (typeof RUNTIME_RESOURCE_TYPES)[number];
/** `yolo` turns the agent's prompts off, `auto` picks its automatic mode, `default` leaves it alone. */
export type PermissionPolicy = "yolo" | "auto" | "default";
export type JsonSchema = Record<string, unknown>;

export interface RigPlan {
  name: string;
  summary?: string;
  file: string;
  /** Its home, as written. */
  host?: string;
  /**
   * Set if this is one host's part of a rig that spans hosts: the file that the part is read from again. `seats` then
   * has only that host's, and only the home has `jobs`.
   */
  part?: string;
  pods: PodPlan[];
  /** Those written inside pods too. */
  edges: EdgePlan[];
  /** In the file's order, with replicas expanded. */
  seats: SeatPlan[];
  mcpServers: Record<string, McpServerPlan>;
  /** Here and not with the seats, so that a changed one needs no restart. */
  budgets?: BudgetPlan[];
  /** By runtime, the file in a seat's folder that takes its managed blocks, where the rig file names one. */
  managedBlocks: Record<string, string>;
  /** Its schedules and triggers, with the variables that they and a merge's check run with. */
  jobs?: JobsPlan | undefined;
  merge?: MergePlan | undefined;
}

export interface PodPlan {
  id: string;
  label: string;
  summary?: string;
}

/** Both ends are logical ids, `pod.member`. */
export interface EdgePlan {
  kind: EdgeKind;
  from: string;
  to: string;
}

export type McpServerPlan =
  { command: string; args: string[]; env: Record<string, string> } | { url: string; headers: Record<string, string> };

export interface SeatPlan {
  /** `pod-member@rig`, or `pod-member-1@rig` for a replica. */
  name: string;
  rig: string;
  pod: string;
  member: string;
  /** `pod.member`. Replicas share it, as they share `member`. */
  logicalId: string;
  /** For a replica, `pod-member@rig`. */
  pool?: string;
  label: string;
  role?: string;
  runtime: RuntimeName;
  /** Always there for `command` and `worker`. Passed on as written; it runs in `cwd`. */
  command?: string[];
  /** For an agent: added to the end of its command line. */
  args?: string[];
  cwd: string;
  /** Its `cwd` as written, if that is absolute or under `~`: a folder of whichever host it runs on. */
  ownFolder?: string;
  /** The hosts that its member may run on, as written. */
  hosts?: string[];
  /** Its host knows of it, but has not been given its plan. The rest of this is made up, and it cannot start. */
  awaited?: boolean;
  /** Of the guidance that a running agent was launched with. */
  guidanceDigest?: string | undefined;
  /** Only what the file declares: the rig's, then the member's. */
  env: Record<string, string>;
  model?: string;
  effort?: string;
  permissionPolicy: PermissionPolicy;
  /** The first words of commands that need no approval, with one space between them. Never empty. */
  allow?: string[];
  restorePolicy: RestorePolicy;
  worktree: boolean | WorktreeOptions;
  /** Once `cwd` has been moved into the seat's worktree: the folder that it was in the repository. */
  repository?: string;
  heartbeatSec: number;
  /** Both as written, the member's keys over the rig's. `policyOf` fills in the defaults. */
  supervise?: SuperviseSpec;
  account?: string;
  inputSchema?: JsonSchema;
  outputSchema?: JsonSchema;
  /** The names of the seats that launch before this one. There is no cycle. */
  launchAfter: string[];
  /** In layer order, the culture file included. */
  guidance: Resource[];
  /** Each path is the skill's folder, which holds its `SKILL.md`. */
  skills: Resource[];
  subagents: Resource[];
  plugins: Resource[];
  /** Only those meant for this seat's runtime. */
  runtimeResources: RuntimeResource[];
  /** In layer order: agent, profile, rig, pod, member. `startupSteps` puts them in the order they run. */
  startup: StartupStep[];
}

export interface WorktreeOptions {
  base?: string;
  /** From the top of the repository. */
  copy?: string[];
  setup?: string;
}

/** A file or folder that existed when the rig was read. */
export interface Resource {
  /** Unique in its list, and made of letters, digits and `._-`, so it is safe as a file name or in a marker. */
  id: string;
  path: string;
  /** Absent if it applies on every launch. */
  appliesOn?: Occasion[];
}

export interface RuntimeResource extends Resource {
  type: RuntimeResourceType;
}

export type StartupStep = { appliesOn: Occasion[]; idempotent: boolean } & (
  | { type: "send_file"; phase: "files"; path: string }
  | { type: "send_text" | "slash_command"; phase: Phase; value: string }
);

/** What a seat is sent on one launch, in order. A step that is not idempotent never runs on restore. */
export function startupSteps(seat: SeatPlan, occasion: Occasion): StartupStep[] {
  const due = seat.startup.filter(
    (step) => step.appliesOn.includes(occasion) && (step.idempotent || occasion === "fresh_start"),
  );
  return ["files", ...PHASES].flatMap((phase) => due.filter((step) => step.phase === phase));
}
