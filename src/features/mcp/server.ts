import { statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { stepFailure } from "../../api/runs.js";
import { mapValues } from "../../base/collections.js";
import { credentials, urlPasswords } from "../../base/masker.js";
import { sha256 } from "../../base/secrets.js";
import { basicCredentials } from "../../platform/http/message.js";
import { type Network, networkOf } from "../../platform/http/network.js";
import type { HttpServer, ProgramServer, Server } from "../../platform/mcp/server.js";
import { Renderer } from "../../platform/templates/render.js";
import { buildUrl } from "../../platform/templates/url.js";
import type { RunEnvironment } from "../runs/run-environment.js";
import type { McpServerPlan } from "../seats/spec/plan.js";

/** A server as a file describes it, with its templates. */
export interface Declared {
  name: string;
  file: string;
  plan: McpServerPlan;
}

/** When the files that a command line names were changed, so that an edited server is started anew. */
function editTimes({ command, args, cwd }: ProgramServer): number[] {
  return [command, ...args].flatMap((word) => {
    try {
      const stats =
        /\.([cm]?[jt]s|py|rb|sh)$/.test(word) || word === command ? statSync(resolve(cwd, word)) : undefined;
      return stats?.mtimeMs ?? [];
    } catch {
      return [];
    }
  });
}

function httpServer(name: string, url: URL, written: Record<string, string>, network: Network): HttpServer {
  const headers = mapValues(written, (value) => value.trim());
  for (const [header, value] of Object.entries(headers)) {
    if (/^[\t -~]*$/.test(value)) continue;
    const message = `The header ${header} of the MCP server ${name} is not one line of ASCII.`;
    throw stepFailure(message, "Correct its value.", { final: true });
  }
  // An agent's own client may refuse a URL that holds them.
  const authorization = basicCredentials(url);
  if (authorization && !Object.keys(headers).some((header) => /^authorization$/i.test(header))) {
    headers.authorization = authorization;
  }
  Object.assign(url, { username: "", password: "" });
  return { url, headers, network };
}

/**
 * Fills in a server's templates. A program gets the caller's environment, and runs in the folder of its file.
 * A relative path to the caller's certificates is looked for in `folders`.
 */
export function serverFor(
  { name, file, plan }: Declared,
  { env, secrets, masker }: RunEnvironment,
  folders: string[] = [],
): Server {
  const renderer = new Renderer({ state: {}, env, secrets }, {});
  const render = (text: string): string => renderer.pieces(text).join("");
  const finish = (reach: Server["reach"], edits: number[], own: string[]): Server => ({
    name,
    key: sha256(JSON.stringify([name, reach, edits])),
    reach,
    secrets: [...masker.secrets, ...own],
  });
  if ("url" in plan) {
    const url = buildUrl(renderer.pieces(plan.url));
    const inUrl = [...urlPasswords(url.href), ...credentials(Object.fromEntries(url.searchParams))];
    const reach = httpServer(name, url, mapValues(plan.headers, render), networkOf(env, folders));
    return finish(reach, [], [...inUrl, ...credentials(reach.headers)]);
  }
  const cwd = dirname(file);
  const own = mapValues(plan.env, render);
  // The order in which a shell lists its variables means nothing.
  const variables = Object.entries({ ...env, PWD: cwd, ...own }).sort(([a], [b]) => (a < b ? -1 : 1));
  const reach = { command: render(plan.command), args: plan.args.map(render), cwd, env: Object.fromEntries(variables) };
  return finish(reach, editTimes(reach), [...credentials(own), ...reach.args.flatMap(urlPasswords)]);
}
