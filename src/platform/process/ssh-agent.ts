import { renameSync, type Stats, statSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { socketPath } from "../../api/home.js";

const LINK = "ssh-agent.sock";

/** The `SSH_AUTH_SOCK` of seats. They outlive logins, and each login has a socket of its own. */
export function sshAgentLink(home: string): string {
  return socketPath(home, LINK);
}

function socketAt(path: string): Stats | undefined {
  try {
    const stat = statSync(path);
    return stat.isSocket() ? stat : undefined;
  } catch {
    return undefined;
  }
}

/** Points the link at the caller's agent, unless it already leads to that one or to a newer one. */
export function followSshAgent(home: string, { SSH_AUTH_SOCK: socket }: NodeJS.ProcessEnv): void {
  const offered = socket && socketAt(socket);
  if (!offered) return;
  const link = join(home, LINK);
  const present = socketAt(link);
  // A seat offers the link itself, which must not come to point at itself.
  const same = present?.dev === offered.dev && present.ino === offered.ino;
  if (same || (present && present.mtimeMs > offered.mtimeMs)) return;
  try {
    symlinkSync(resolve(socket), `${link}.${process.pid}`);
    renameSync(`${link}.${process.pid}`, link);
  } catch {
    // There is no home yet, or its disk is full. Neither may stop the command, and the next one tries again.
  }
}
