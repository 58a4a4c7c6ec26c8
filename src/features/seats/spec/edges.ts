import { didYouMean } from "../../../base/nearest.js";
import type { DataFile } from "../../../platform/files/data-file.js";
import type { DataPath } from "../../../platform/files/schema.js";
import type { Member } from "./members.js";
import type { EdgePlan } from "./plan.js";
import type { RigSpec } from "./rig-schema.js";

/** For each logical id, those that launch before it, each with the place of the edge that says so. */
type Waits = Map<string, Map<string, DataPath>>;

export interface Topology {
  edges: EdgePlan[];
  /** The names of the seats that launch before a member's. */
  launchAfter(member: Member): string[];
}

export function resolveEdges(file: DataFile<RigSpec>, rig: RigSpec, members: Member[]): Topology {
  const seats = new Map(members.map((member) => [member.logicalId, member.seats]));
  const edges = new Map<string, EdgePlan>();
  const waits: Waits = new Map();

  /** `prefix` is `pod.` for the edges inside a pod. */
  function end(written: string, prefix: string, at: DataPath): string | undefined {
    const found = [prefix + written, written].find((id) => seats.has(id));
    if (found) return found;
    const known = [...seats.keys()].filter((id) => id.startsWith(prefix)).map((id) => id.slice(prefix.length));
    const unqualified = known.find((id) => id.endsWith(`.${written}`));
    const hint = unqualified ? `Outside a pod, write it as "${unqualified}".` : didYouMean(written, known);
    file.error(at, `The ${prefix ? "pod" : "rig"} has no member "${written}".`, hint);
    return undefined;
  }

  function add(written: EdgePlan[] | undefined, prefix: string, owner: DataPath): void {
    for (const [index, edge] of (written ?? []).entries()) {
      const at = [...owner, "edges", index];
      const { kind } = edge;
      const from = end(edge.from, prefix, [...at, "from"]);
      const to = end(edge.to, prefix, [...at, "to"]);
      if (!from || !to) continue;
      edges.set(`${kind} ${from} ${to}`, { kind, from, to });
      if (kind !== "delegates_to" && kind !== "spawned_by") continue;
      const [first, second] = kind === "delegates_to" ? [from, to] : [to, from];
      waits.set(second, (waits.get(second) ?? new Map<string, DataPath>()).set(first, at));
    }
  }

  for (const [index, pod] of (rig.pods ?? []).entries()) add(pod.edges, `${pod.id}.`, ["pods", index]);
  add(rig.edges, "", []);
  reportCycles(file, waits);
  return {
    edges: [...edges.values()],
    launchAfter: ({ logicalId }) => [...(waits.get(logicalId)?.keys() ?? [])].flatMap((id) => seats.get(id) ?? []),
  };
}

function reportCycles(file: DataFile<RigSpec>, waits: Waits): void {
  const done = new Set<string>();
  const trail: string[] = [];
  function visit(id: string): void {
    if (done.has(id)) return;
    trail.push(id);
    for (const [first, at] of waits.get(id) ?? []) {
      const start = trail.indexOf(first);
      if (start < 0) visit(first);
      else {
        const message = `These members each wait for the next to launch: ${[...trail.slice(start), first].join(" → ")}.`;
        file.error(at, message, "Break the cycle: `collaborates_with` and `escalates_to` set no launch order.");
      }
    }
    trail.pop();
    done.add(id);
  }
  for (const id of waits.keys()) visit(id);
}
