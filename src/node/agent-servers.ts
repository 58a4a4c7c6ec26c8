import { dirname } from "node:path";
import type { Environment } from "../api/environment.js";
import { RigError } from "../api/errors.js";
import { urlPasswords } from "../base/masker.js";
import { NotReady } from "../base/not-ready.js";
import { shellWords } from "../base/shell.js";
import { serverFor } from "../features/mcp/server.js";
import { RunEnvironment } from "../features/runs/run-environment.js";
import { readValueFilesSync } from "../features/runs/value-files.js";
import type { McpServerPlan, RigPlan } from "../features/seats/spec/plan.js";
import type { Server } from "../platform/mcp/server.js";
import { isTemplate } from "../platform/templates/liquid.js";

const START_VARIABLE = "RIGMESH_SERVER_START";

function planOf({ reach }: Server, written: McpServerPlan): McpServerPlan {
  if ("url" in reach) return { url: reach.url.href, headers: reach.headers };
  const own = Object.entries(reach.env).filter(([name]) => "env" in written && Object.hasOwn(written.env, name));
  // Not every agent lets a server have a folder. In a variable, arguments that hold secrets stay out of its settings.
  const start = `${shellWords(["cd", reach.cwd])} && exec ${shellWords([reach.command, ...reach.args])}`;
  const env = { ...Object.fromEntries(own), [START_VARIABLE]: start };
  return { command: "/bin/sh", args: ["-c", `eval "$${START_VARIABLE}"`], env };
}

/** A rig's MCP servers for an agent to start, as `rig mcp call` would: templates filled in, in the file's folder. */
export function agentServers({ file, mcpServers, seats }: RigPlan, env: Environment): RigPlan["mcpServers"] {
  const servers = Object.entries(mcpServers).map(([name, plan]) => {
    try {
      const runEnvironment = RunEnvironment.of("", readValueFilesSync([dirname(file)], env), env, []);
      if (isTemplate(JSON.stringify(Object.values(plan)))) runEnvironment.checked();
      const filled = planOf(serverFor({ name, file, plan }, runEnvironment), plan);
      const secretUrl =
        "url" in filled &&
        (urlPasswords(filled.url).length > 0 || runEnvironment.masker.text(filled.url) !== filled.url);
      if (secretUrl && seats.some(({ runtime }) => runtime === "codex")) {
        const message = "Its URL holds a secret, and Codex would show that to every user on its command line.";
        throw new RigError("invalid_file", message, "Pass the secret in `headers` instead.");
      }
      return [name, filled];
    } catch (thrown) {
      if (thrown instanceof NotReady) throw thrown;
      const { message, hint } = RigError.from(thrown);
      throw new RigError("invalid_file", `The MCP server "${name}" in ${file}: ${message}`, hint);
    }
  });
  return Object.fromEntries(servers);
}
