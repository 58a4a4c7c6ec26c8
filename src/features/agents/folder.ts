import { rmSync } from "node:fs";
import { join } from "node:path";
import { socketPath } from "../../api/home.js";
import { sha256 } from "../../base/secrets.js";

/** Holds a seat's journal, and the files that its agent is launched with. */
export function agentFolder(home: string, seat: string): string {
  return join(home, "agents", seat);
}

/** Named by a hash, because a seat's name may be too long for a socket's path. */
export function agentSocket(home: string, seat: string, use: "inbox" | "server" | "relay"): string {
  return socketPath(home, `agents/${sha256(seat).slice(0, 16)}.${use}`);
}

/** The conversations themselves belong to the agent, and stay. */
export function forgetAgent(home: string, seat: string): void {
  const sockets = (["inbox", "server", "relay"] as const).map((use) => agentSocket(home, seat, use));
  for (const path of [agentFolder(home, seat), ...sockets]) rmSync(path, { recursive: true, force: true });
}
