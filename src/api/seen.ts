import type { Caller } from "./caller.js";
import { RigError } from "./errors.js";

/** Refuses a call whose caller decided on another version of `subject` than the one that it has now. */
export function checkSeen({ seen }: Pick<Caller, "seen">, subject: string, version: string): void {
  if (seen?.subject !== subject || seen.version === version) return;
  throw new RigError(
    "state_conflict",
    `${subject} has changed since you saw it, so nothing was done.`,
    "Look at it again, and then decide.",
  );
}
