import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseEnv } from "node:util";
import { RigError } from "../../../api/errors.js";
import { programPath } from "../../../base/programs.js";
import { sshAgentLink } from "../../../platform/process/ssh-agent.js";
import type { Client } from "../../core/client.js";
import { stopNode } from "../../core/stop-node.js";
import { readText } from "../input.js";

const TAKEOVER_TIMEOUT_MS = 60_000;

/** Makes this process the node, so that a service manager's signals reach it. Resolves once it serves. */
export async function runNode(client: Client, asService: boolean): Promise<void> {
  const variables = join(client.home, "service.env");
  if (asService && existsSync(variables)) Object.assign(process.env, parseEnv(await readText(variables, variables)));
  // A manager has no login, so seats that it restores use the agent of whoever logs in.
  if (asService) process.env.SSH_AUTH_SOCK ??= sshAgentLink(client.home);
  const program = programPath("daemon");
  for (const deadline = performance.now() + TAKEOVER_TIMEOUT_MS; ; ) {
    try {
      return await createRequire(program)(program).serve("serve", true, asService);
    } catch (thrown) {
      // The node's bundle has a RigError class of its own.
      const error =
        thrown instanceof Error && thrown.name === "RigError" ? RigError.parse(JSON.stringify(thrown)) : undefined;
      if (!asService || error?.code !== "node_already_running" || performance.now() > deadline) throw error ?? thrown;
      // Any command may have started a node while the service was down. One that is still starting cannot be asked yet.
      if (!(await stopNode(client).catch(() => undefined))) await sleep(100);
    }
  }
}
