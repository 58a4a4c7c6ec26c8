import { RigError } from "../errors.js";

/** For a command that has stopped following a move. The move itself has not failed. */
export function moveUnfinished(message: string, hint: string, fields: Record<string, unknown>): RigError {
  const follow = "Run this command again to follow it; `rig ps --nodes` shows where the seats are.";
  return new RigError("move_unfinished", message, `${hint} ${follow}`, fields);
}
