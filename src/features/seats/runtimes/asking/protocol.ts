import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Choice } from "../../../../api/gen/rigmesh/v1/alerts.js";
import { socketPath } from "../../../../api/home.js";
import { sha256 } from "../../../../base/secrets.js";

// A seat's program asks by connecting to the node and writing one line. The prompt is open for as long as that
// connection is, and its answer comes back on it. So a seat has no socket or file into which it could put an answer.

export interface Question {
  /** Follows the seat's name, as in "wants to use Bash: ls". */
  summary: string;
  detail: string;
  choices: Choice[];
  /** The pane shows no dialog while this is asked, so it is given back to the agent once someone attaches. */
  hidden?: boolean;
  /** The asker hears late of an answer in the pane, so the screen must be checked before one is sent. */
  checkScreen?: boolean;
}

/** The asker's line. A file named `id` lies beside the socket meanwhile, so a new node knows whom to expect. */
export interface Asked extends Question {
  id: string;
}

/** The node's line. */
export interface Decision {
  choice: string;
  text?: string | undefined;
}

/** The choice that leaves a prompt to the agent's own dialog. */
export const GIVE_BACK = "give-back";
/** The asker's last line, if the decision came while the prompt stood. */
export const TAKEN = "taken";
export const SOCKET_NAME = "socket";

/** It exists only for a launch that can ask. Named by a hash, as a seat's name may be too long for a socket's path. */
export function promptFolder(home: string, seat: string): string {
  return socketPath(home, join("prompts", sha256(seat).slice(0, 16)));
}

export function resetPromptFolder(home: string, seat: string, canAsk: boolean): void {
  const folder = promptFolder(home, seat);
  rmSync(folder, { recursive: true, force: true });
  if (canAsk) mkdirSync(folder, { recursive: true, mode: 0o700 });
}
