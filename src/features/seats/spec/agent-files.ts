import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { DataFile } from "../../../platform/files/data-file.js";
import { hasErrors, type Problem } from "../../../platform/files/problem.js";
import { AGENT_SCHEMA, type AgentSpec, RESOURCE_KINDS } from "./agent-schema.js";
import { type Place, present } from "./place.js";

const FILE_NAMES = ["agent.yaml", "agent.yml", "agent.json"];
/** The pool of resources that comes with an OpenRig install, and that many agent files import. */
export const SHARED_POOL = "shared";

export interface Agent {
  file: DataFile<AgentSpec>;
  spec: AgentSpec;
  imports: Agent[];
  /** It imports the shared pool, which is not there. */
  lacksShared: boolean;
  /** It or an import has errors, so a resource that is not found may well be defined. */
  incomplete: boolean;
}

/** The agent files of one rig. Each is read once, however many members and imports name it. */
export class AgentFiles {
  private readonly files: DataFile<AgentSpec>[] = [];
  private readonly agents = new Map<string, Agent | undefined>();

  /** The agent that `ref` names; if there is none, an error has been reported. */
  load(place: Place, ref: string): Agent | undefined {
    const folder = folderOf(place, ref);
    return folder === undefined ? undefined : this.loadFolder(place, folder);
  }

  problems(): Problem[] {
    return this.files.flatMap((file) => file.problems());
  }

  private loadFolder(place: Place, folder: string): Agent | undefined {
    const path = agentFileIn(folder) ?? join(folder, "agent.yaml");
    if (this.agents.has(path)) return this.agents.get(path);
    if (!present(place, path, "file")) return undefined;

    const file = new DataFile(path, AGENT_SCHEMA);
    this.files.push(file);
    const incomplete = hasErrors(file.problems());
    const agent: Agent | undefined = file.data && {
      file,
      spec: file.data,
      imports: [],
      lacksShared: false,
      incomplete,
    };
    // Known before its imports are read, so that two agents may import each other.
    this.agents.set(path, agent);
    if (!agent) return undefined;
    checkIds(agent);
    for (const [index, { ref }] of (agent.spec.imports ?? []).entries()) this.addImport(agent, index, ref);
    return agent;
  }

  private addImport(agent: Agent, index: number, ref: string): void {
    const place = { file: agent.file, at: ["imports", index, "ref"] };
    const folder = folderOf(place, ref);
    if (folder !== undefined && basename(folder) === SHARED_POOL && !agentFileIn(folder)) {
      agent.lacksShared = true;
      agent.file.warn(
        place.at,
        `The "${SHARED_POOL}" pool is not at ${folder}, so seats start without its resources.`,
        "It comes with OpenRig. Put a copy there, or remove the import.",
      );
      return;
    }
    const imported = folder === undefined ? undefined : this.loadFolder(place, folder);
    if (imported) agent.imports.push(imported);
    if (!imported || imported.incomplete) agent.incomplete = true;
  }
}

function agentFileIn(folder: string): string | undefined {
  return FILE_NAMES.map((name) => join(folder, name)).find((path) => existsSync(path));
}

function folderOf({ file, at }: Place, ref: string): string | undefined {
  const written = /^(?:local|path):\s*(.+)$/.exec(ref)?.[1];
  if (written !== undefined) return file.resolve(written);
  file.error(
    at,
    `${JSON.stringify(ref)} does not name an agent's folder.`,
    "Write `local:` and a path relative to this file, or `path:` and an absolute one.",
  );
  return undefined;
}

function checkIds({ file, spec }: Agent): void {
  for (const kind of RESOURCE_KINDS) {
    const seen = new Set<string>();
    for (const [index, { id }] of (spec.resources?.[kind] ?? []).entries()) {
      if (seen.has(id)) file.error(["resources", kind, index, "id"], `Two ${kind} have the id "${id}".`, "Rename one.");
      seen.add(id);
    }
  }
}
