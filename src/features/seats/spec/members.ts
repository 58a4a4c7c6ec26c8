import { LIMITS } from "../../../api/limits.js";
import { seatName } from "../../../api/names.js";
import type { DataFile } from "../../../platform/files/data-file.js";
import type { Place } from "./place.js";
import type { MemberSpec, PodSpec, RigSpec } from "./rig-schema.js";

/** A member of a pod, with the names derived for it. */
export interface Member {
  spec: MemberSpec;
  pod: PodSpec;
  place: Place;
  logicalId: string;
  pool?: string;
  /** One, unless it has replicas. */
  seats: string[];
}

/** Names every seat, and reports clashes. Past the limit on seats it gives nothing, before any is made. */
export function listMembers(file: DataFile<RigSpec>, rig: RigSpec): Member[] | undefined {
  const members: Member[] = [];
  const podIds = new Set<string>();
  let count = 0;
  for (const [podIndex, pod] of (rig.pods ?? []).entries()) {
    if (podIds.has(pod.id)) file.error(["pods", podIndex, "id"], `Two pods have the id "${pod.id}".`, "Rename one.");
    podIds.add(pod.id);
    for (const [index, spec] of pod.members.entries()) {
      const place = { file, at: ["pods", podIndex, "members", index] };
      count += spec.replicas ?? 1;
      if (count > LIMITS.seatsPerHost) {
        const message = `The rig is over the limit of ${LIMITS.seatsPerHost.toLocaleString("en-US")} seats a host.`;
        file.error([...place.at, "replicas"], message, "Use fewer, or split it into rigs on several hosts.");
        return undefined;
      }
      const name = seatName(pod.id, spec.id, rig.name);
      const replicas = Array.from({ length: spec.replicas ?? 0 }, (_, n) =>
        seatName(pod.id, `${spec.id}-${n + 1}`, rig.name),
      );
      const names = spec.replicas ? { pool: name, seats: replicas } : { seats: [name] };
      members.push({ spec, pod, place, logicalId: `${pod.id}.${spec.id}`, ...names });
    }
  }
  if (count === 0 && !rig.schedules?.length && !rig.triggers?.length)
    file.error(["pods"], "The rig has no members.", "Add one, such as `{ id: main, runtime: codex }`.");
  checkNames(members);
  return members;
}

function checkNames(members: Member[]): void {
  const owners = new Map<string, string>();
  for (const { place, logicalId, pool, seats } of members) {
    const at = [...place.at, "id"];
    for (const name of pool ? [pool, ...seats] : seats) {
      const owner = owners.get(name);
      if (owner) place.file.error(at, `${owner} and ${logicalId} would both be named ${name}.`, "Rename one.");
      if (name.length > LIMITS.nameLength) {
        const message = `The seat's name, ${name}, is over the limit of ${LIMITS.nameLength} characters.`;
        place.file.error(at, message, "Shorten the id of the member or the pod, or the name of the rig.");
      }
      owners.set(name, logicalId);
    }
  }
}
