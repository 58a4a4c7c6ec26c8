import { nearest } from "../../../base/nearest.js";
import { unusable } from "../../../platform/files/user-schema.js";
import { checkArguments } from "./args.js";
import { flatten, type Layer, startupLayer } from "./layers.js";
import type { Member } from "./members.js";
import { type Place, present, within } from "./place.js";
import { type PermissionPolicy, RUNTIMES, type RuntimeName, type SeatPlan } from "./plan.js";
import type { Inherited } from "./profiles.js";
import { DEFAULT_HEARTBEAT_SEC, type RigSpec } from "./rig-schema.js";

/** What a member's seats take from the levels above it. */
export interface PlanContext {
  rig: RigSpec;
  /** Nothing if the agent file could not be used. */
  inherited: Inherited | undefined;
  /** Culture, rig and pod. */
  layers: Layer[];
  permissionPolicy: PermissionPolicy;
  launchAfter: string[];
  /** Replaces the member's own. */
  cwd: string | undefined;
}

const POLICIES = new Map<string, PermissionPolicy>([
  ["builtin:yolo", "yolo"],
  ["builtin:auto", "auto"],
]);

/** The policy of whatever is at `owner`. A slip in its spelling would quietly leave an agent waiting at prompts. */
export function permissionPolicy(owner: Place, written: string | undefined): PermissionPolicy | undefined {
  if (written === undefined) return undefined;
  const policy = POLICIES.get(written);
  const [meant] = policy ? [] : [written, `builtin:${written}`].flatMap((each) => nearest(each, POLICIES.keys()));
  if (meant) {
    const message = `"${written}" leaves the agent's own permissions as they are.`;
    owner.file.warn([...owner.at, "permission_policy"], message, `Did you mean "${meant}"?`);
  }
  return policy ?? "default";
}

export function planSeats(member: Member, around: PlanContext): SeatPlan[] {
  const { spec, place } = member;
  const { inherited, rig } = around;
  const cwd = around.cwd ?? place.file.resolve(spec.cwd ?? ".");
  const ownFolder = !around.cwd && /^(\/|~$|~\/)/.test(spec.cwd ?? "") ? spec.cwd : undefined;
  const hosts = spec.host === undefined ? undefined : [spec.host].flat();
  // The host that it runs on checks a folder of its own.
  if (!around.cwd && !(ownFolder && (hosts ?? rig.host))) present(within(place, "cwd"), cwd, "folder");
  if (hosts && hosts.length > member.seats.length) {
    const message = `${member.logicalId} has fewer seats than hosts, so some of them get none.`;
    place.file.warn([...place.at, "host"], message, `Add \`replicas: ${hosts.length}\`, or name fewer hosts.`);
  }
  checkSchemas(member);
  const own = startupLayer(place, spec.startup);
  const runtime = runtimeOf(member, inherited);
  if (runtime) checkArguments(member, runtime);
  if (!runtime || !inherited) return [];

  const common: Omit<SeatPlan, "name"> = {
    rig: rig.name,
    pod: member.pod.id,
    member: spec.id,
    logicalId: member.logicalId,
    pool: member.pool,
    label: spec.label ?? spec.id,
    role: spec.role,
    runtime,
    command: spec.command,
    args: spec.args,
    cwd,
    ownFolder,
    hosts,
    env: { ...rig.env, ...spec.env },
    model: spec.model || inherited.model || undefined,
    effort: spec.effort || inherited.effort || undefined,
    permissionPolicy: permissionPolicy(place, spec.permission_policy) ?? around.permissionPolicy,
    allow: allowedCommands([rig, spec]),
    restorePolicy: spec.restore_policy ?? inherited.restorePolicy ?? "resume_if_possible",
    worktree: spec.worktree ?? false,
    heartbeatSec: spec.heartbeat_sec ?? DEFAULT_HEARTBEAT_SEC,
    // A budget is kept by supervision, so it turns that on for a stub.
    supervise: (rig.supervise ?? spec.supervise ?? rig.budget ?? spec.budget) && {
      ...rig.supervise,
      ...spec.supervise,
    },
    account: spec.account ?? rig.account,
    inputSchema: spec.input_schema,
    outputSchema: spec.output_schema,
    launchAfter: around.launchAfter,
    ...flatten([...inherited.layers, ...around.layers, own], runtime),
  };
  return member.seats.map((name) => ({ name, ...common }));
}

/** A member's list adds to its rig's. */
function allowedCommands(owners: Array<Pick<RigSpec, "permissions">>): string[] | undefined {
  const written = owners.flatMap(({ permissions }) => permissions?.allow ?? []);
  return written.length > 0 ? [...new Set(written.map((command) => command.trim().replace(/ +/g, " ")))] : undefined;
}

function runtimeOf({ spec, place, logicalId }: Member, inherited: Inherited | undefined): RuntimeName | undefined {
  const runtime = spec.runtime ?? inherited?.runtime ?? (spec.command && "command");
  if (!runtime && inherited) {
    const hint = `Add \`runtime\`, one of: ${RUNTIMES.join(", ")}.`;
    place.file.error([...place.at, "runtime"], `Nothing says what ${logicalId} runs.`, hint);
  }
  if ((runtime === "command" || runtime === "worker") && !spec.command?.[0]) {
    const hint = "Add `command: [program, argument]`.";
    place.file.error([...place.at, "command"], `The runtime "${runtime}" needs a program to run.`, hint);
  }
  return runtime;
}

function checkSchemas({ spec, place }: Member): void {
  for (const key of ["input_schema", "output_schema"] as const) {
    const fault = spec[key] && unusable(spec[key]);
    if (fault) place.file.error([...place.at, key], `"${key}" is not a JSON Schema: ${fault}.`, "Correct it there.");
  }
}
