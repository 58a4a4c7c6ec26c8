import { resolve } from "node:path";
import { DataFile } from "../../../platform/files/data-file.js";
import { hasErrors, type Problem } from "../../../platform/files/problem.js";
import { AgentFiles } from "./agent-files.js";
import { planBudgets } from "./budget.js";
import { checkDestination } from "./destination.js";
import { resolveEdges } from "./edges.js";
import { planJobs } from "./jobs.js";
import { addFile, emptyLayer, startupLayer } from "./layers.js";
import { resolveMcpServers } from "./mcp-servers.js";
import { listMembers, type Member } from "./members.js";
import { planMerge } from "./merge.js";
import { obstacle, within } from "./place.js";
import type { RigPlan } from "./plan.js";
import { Profiles } from "./profiles.js";
import { RIG_SCHEMA, type RigSpec } from "./rig-schema.js";
import { permissionPolicy, planSeats } from "./seats.js";

export interface ReadRigOptions {
  /** Replaces the folder of every seat. */
  cwd?: string;
}

/** Reads a rig file and all that it refers to. There is a plan only if no problem is an error. */
export function readRig(path: string, { cwd }: ReadRigOptions = {}): { plan?: RigPlan; problems: Problem[] } {
  const file = new DataFile(path, RIG_SCHEMA);
  const agents = new AgentFiles();
  const plan = file.data && planRig(file, file.data, agents, cwd ? resolve(cwd) : undefined);
  const problems = [...file.problems(), ...agents.problems()];
  return hasErrors(problems) ? { problems } : { plan, problems };
}

function planRig(file: DataFile<RigSpec>, rig: RigSpec, agents: AgentFiles, cwd?: string): RigPlan | undefined {
  const members = listMembers(file, rig);
  if (!members) return undefined;
  checkPaths(file, rig, cwd);
  checkFallbacks(file, rig, members);

  const top = { file, at: [] };
  const { pods = [] } = rig;
  const culture = emptyLayer();
  if (rig.culture_file) {
    addFile(culture, within(top, "culture_file"), { path: rig.culture_file, delivery_hint: "guidance_merge" });
  }
  const rigLayers = [culture, startupLayer(top, rig.startup)];
  const layers = new Map(
    pods.map((pod, index) => [pod, [...rigLayers, startupLayer(within(top, "pods", index), pod.startup)]]),
  );
  const profiles = new Profiles(agents, file.resolve("skills"));
  const topology = resolveEdges(file, rig, members);
  const rigPolicy = permissionPolicy(top, rig.permission_policy) ?? "default";
  const seats = members.flatMap((member) =>
    planSeats(member, {
      rig,
      inherited: profiles.inheritedBy(member.spec, member.place),
      layers: layers.get(member.pod) ?? rigLayers,
      permissionPolicy: rigPolicy,
      launchAfter: topology.launchAfter(member),
      cwd,
    }),
  );

  return {
    name: rig.name,
    summary: rig.summary?.trim(),
    file: file.path,
    host: rig.host,
    pods: pods.map(({ id, label = id, summary }) => ({ id, label, summary: summary?.trim() })),
    edges: topology.edges,
    seats,
    mcpServers: resolveMcpServers(within(top, "mcp_servers"), rig.mcp_servers),
    budgets: planBudgets(rig, members),
    managedBlocks: rig.managed_blocks ?? {},
    jobs: planJobs(file, rig, members),
    merge: planMerge(file, rig, members, seats, cwd),
  };
}

function checkFallbacks(file: DataFile<RigSpec>, rig: RigSpec, members: Member[]): void {
  for (const { spec, place } of [{ spec: rig, place: { file, at: [] } }, ...members]) {
    const fallback = spec.supervise?.fallback;
    if (fallback) checkDestination(within(place, "supervise", "fallback"), fallback, rig, members);
  }
}

/** The paths that belong to no layer. */
function checkPaths(file: DataFile<RigSpec>, rig: RigSpec, cwd: string | undefined): void {
  const unusable = cwd && obstacle(cwd, "folder");
  if (unusable) file.error([], `${cwd}, given as --cwd, ${unusable}.`, "Create the folder, or name another.");
  for (const [index, doc] of (rig.docs ?? []).entries()) {
    const path = file.resolve(doc.path);
    const why = obstacle(path, "file");
    if (why) file.warn(["docs", index, "path"], `${path} ${why}.`, "No seat needs it. Correct the path, or remove it.");
  }
}
