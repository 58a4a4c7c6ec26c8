import { readFileSync } from "node:fs";
import { AGENT_CLIS } from "../../api/agent-clis.js";
import { stringifyJson } from "../../base/json.js";
import { sha256 } from "../../base/secrets.js";
import type { Resource, SeatPlan } from "./spec/plan.js";

type Aspects = Record<string, (seat: SeatPlan) => unknown>;

function ids(resources: Resource[]): string[] {
  return resources.map(({ id }) => id);
}

/** What only a new launch can change. */
const AT_LAUNCH: Aspects = {
  runtime: (seat) => seat.runtime,
  command: (seat) => seat.command,
  folder: (seat) => seat.cwd,
  model: (seat) => seat.model,
  effort: (seat) => seat.effort,
  args: (seat) => seat.args,
  permissions: (seat) => [seat.permissionPolicy, seat.allow],
  role: (seat) => seat.role,
  pool: (seat) => seat.pool,
  heartbeat: (seat) => seat.heartbeatSec,
  "worktree setup": ({ worktree }) =>
    typeof worktree === "object" ? [worktree.copy, worktree.setup] : [undefined, undefined],
  skills: (seat) => ids(seat.skills),
  subagents: (seat) => ids(seat.subagents),
  plugins: (seat) => ids(seat.plugins),
  "runtime resources": (seat) => ids(seat.runtimeResources),
  startup: (seat) =>
    seat.startup.map((step) => ("path" in step ? { ...step, path: step.path.split("/").pop() } : step)),
};

/** What the node itself acts on, so that a running seat can take it. */
const WHILE_RUNNING: Aspects = {
  "input schema": (seat) => seat.inputSchema,
  "output schema": (seat) => seat.outputSchema,
  supervision: (seat) => seat.supervise,
  account: (seat) => seat.account,
  label: (seat) => seat.label,
  "restore policy": (seat) => seat.restorePolicy,
};

export function withLiveSettings(seat: SeatPlan, wanted: SeatPlan): SeatPlan {
  const { inputSchema, outputSchema, supervise, account, label, restorePolicy } = wanted;
  return { ...seat, inputSchema, outputSchema, supervise, account, label, restorePolicy };
}

/** An agent is told its guidance once, at its launch. Others read it from a file, which is kept current. */
export function guidanceDigest({ runtime, guidance }: SeatPlan): string | undefined {
  if (!(runtime in AGENT_CLIS)) return undefined;
  return sha256(Buffer.concat(guidance.map(({ path }) => readFileSync(path))));
}

function changed(aspects: Aspects, a: SeatPlan, b: SeatPlan): string[] {
  // One of the two has been through JSON, which drops what is undefined.
  const text = (value: unknown): string => stringifyJson([value]);
  return Object.entries(aspects).flatMap(([name, of]) => (text(of(a)) === text(of(b)) ? [] : name));
}

/** What `rig up` says of a seat that it leaves running. `secret` names what differs of the values that are not stored. */
export function describeDifferences(running: SeatPlan, wanted: SeatPlan, secret: string[], planned: boolean): string[] {
  const guidance = running.guidanceDigest && running.guidanceDigest !== guidanceDigest(wanted) ? ["guidance"] : [];
  const later = [...changed(AT_LAUNCH, running, wanted), ...guidance, ...secret];
  const now = changed(WHILE_RUNNING, running, wanted);
  return [
    now.length > 0 ? `${planned ? "would take" : "took"} its new ${now.join(", ")}` : [],
    later.length > 0
      ? `its settings have changed (${later.join(", ")}); \`rig restart ${running.name}\` applies them`
      : [],
  ].flat();
}
