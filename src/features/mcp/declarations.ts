import { readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { RigError } from "../../api/errors.js";
import { didYouMean } from "../../base/nearest.js";
import { cachedFiles } from "../../platform/files/cache.js";
import { hasErrors, invalidFile } from "../../platform/files/problem.js";
import { record } from "../../platform/files/schema.js";
import { readSource } from "../../platform/files/source.js";
import type { Settings } from "../runs/plan.js";
import { plansIn, SERVERS_SCHEMA } from "../runs/workflow/mcp-servers.js";
import type { SeatRegistry } from "../seats/seat-registry.js";
import type { Declared } from "./server.js";

const ANY_FILE = {
  ...record("A workflow or rig file.", { mcp_servers: SERVERS_SCHEMA }),
  additionalProperties: true,
};

const openAnyFile = cachedFiles(ANY_FILE);

/** What `compileServers` put into a plan's settings. */
export function serversOfPlan({ mcpServers = {} }: Settings, file: string): Declared[] {
  return Object.entries(mcpServers).map(([name, plan]) => ({ name, file, plan }));
}

/** The servers of a file that somebody named. */
export function serversInFile(path: string): Declared[] {
  const file = openAnyFile(path);
  const plans = plansIn(file);
  if (hasErrors(file.problems())) throw invalidFile(file.problems());
  return Object.entries(plans).map(([name, plan]) => ({ name, file: file.path, plan }));
}

/** The servers in files that may be about something else. Only a file that mentions `wanted` has to be in order. */
export function serversAmong(paths: string[], wanted: string): Declared[] {
  return [...new Set(paths)].flatMap((path) => {
    const text = statSync(path, { throwIfNoEntry: false })?.isFile() ? readSource(path).text : "";
    try {
      return /\bmcp_servers["']?\s*:/.test(text) ? serversInFile(path) : [];
    } catch (error) {
      if (text.includes(wanted)) throw error;
      return [];
    }
  });
}

export function yamlFilesIn(folder: string): string[] {
  return readdirSync(folder).flatMap((name) => (/\.ya?ml$/.test(name) ? join(folder, name) : []));
}

/** The server of that name in the first place that has one. Files of one place must agree on it. */
export function findServer(name: string, places: Array<() => Declared[]>): Declared {
  const known = new Set<string>();
  for (const place of places) {
    const servers = place();
    for (const server of servers) known.add(server.name);
    const [first, ...others] = servers.filter((server) => server.name === name);
    if (!first) continue;
    const shape = ({ file, plan }: Declared): string => JSON.stringify([dirname(file), plan]);
    const rival = others.find((other) => shape(other) !== shape(first));
    if (!rival) return first;
    const message = `Both ${first.file} and ${rival.file} have an MCP server "${name}".`;
    const hint = "Choose with `rig mcp call --file FILE`, or give a workflow its own `mcp_servers`.";
    throw new RigError("invalid_argument", message, hint, { final: true });
  }
  const hint = known.size > 0 ? didYouMean(name, [...known]) : "Add it under `mcp_servers` in a workflow or rig file.";
  throw new RigError("mcp_server_not_found", `There is no MCP server ${JSON.stringify(name)}.`, hint, { final: true });
}

export function rigFiles(registry: SeatRegistry): string[] {
  return registry.allRigs().flatMap(({ up, plan }) => (up ? plan.file : []));
}
