// Claude Code's `PermissionRequest` hook. Its own dialog stays usable while this waits for an operator.
import { readFileSync } from "node:fs";
import { watchDialog } from "./dialog-watch.js";
import { decide, type PermissionRequest } from "./permission-request.js";

async function main(): Promise<void> {
  const request: PermissionRequest = JSON.parse(readFileSync(0, "utf8"));
  const closed = new AbortController();
  // This is how it tells of a No in the pane.
  process.on("SIGTERM", () => closed.abort());
  if (request.agent_id === undefined) await watchDialog(request, () => closed.abort());
  const decision = await decide(request, closed.signal);
  if (decision) console.log(JSON.stringify({ hookSpecificOutput: { hookEventName: "PermissionRequest", decision } }));
}

void main();
