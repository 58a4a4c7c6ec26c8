import { RigError } from "../../api/errors.js";
import type { Layout } from "./layout.js";

/** For a host that has part of a rig, and was removed or never introduced. */
export function notLinked({ name, origin }: Layout, host: string, self: string): RigError {
  return new RigError(
    "unknown_host",
    `${host} has part of the rig ${name}, and is not linked to ${self}.`,
    `Link it. If it is gone for good, then on ${origin} have it removed, take it out of the rig's file, and run \`rig up ${name} --yes\`.`,
  );
}

export function stillInUse({ name }: Layout, host: string): RigError {
  return new RigError(
    "state_conflict",
    `${host} has part of the rig ${name}.`,
    "Take its seats and the rig's home elsewhere with `rig move`. If it is gone for good, add --force.",
  );
}
