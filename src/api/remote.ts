import { RigError } from "./errors.js";

export function needsManage(self: string, peer: string): RigError {
  return new RigError(
    "remote_denied",
    `${self} does not let ${peer} manage it.`,
    `On ${self}, run \`rig host allow ${peer} manage\`.`,
  );
}

export function notRelayed(self: string, third: string): RigError {
  return new RigError(
    "remote_denied",
    `${self} does not pass another host's calls on to ${third}.`,
    `Link to ${third} with \`rig host add\` and call it directly, or run this on ${self}.`,
  );
}
