import { type Environment, SEAT_NAME_VARIABLE, SEAT_TOKEN_VARIABLE } from "../../api/environment.js";
import { verbsIn } from "../../api/verb.js";
import { toolName } from "../../api/verb-names.js";
import * as VERBS from "../../api/verbs/index.js";
import { mapValues } from "../../base/collections.js";
import { stableCommand } from "../../platform/process/home-commands.js";

/** The name under which every agent gets `rig mcp serve`. */
export const RIG_SERVER = "rig";
/** How the server finds its seat. Agents are given the names, and take the values from their own environment. */
export const SEAT_VARIABLES = ["OPENRIG_HOME", SEAT_NAME_VARIABLE, SEAT_TOKEN_VARIABLE];

/** What an agent may call with no prompt. */
export const ALLOWED_TOOLS = verbsIn(VERBS).flatMap((declared) =>
  declared.verb.effect === "runs" ? [] : (toolName(declared) ?? []),
);

/** Keeps values that may be secrets out of files and command lines, by giving each a variable of the seat. */
export class Secrets {
  readonly env: Environment = {};

  /** Gives the variable's name. */
  keep(value: string): string {
    const name = `RIGMESH_MCP_${Object.keys(this.env).length}`;
    this.env[name] = value;
    return name;
  }

  /** `values` with each one replaced by `${VARIABLE}`. */
  references(values: Record<string, string>): Record<string, string> {
    return mapValues(values, (value) => reference(this.keep(value)));
  }
}

export function reference(variable: string): string {
  return `\${${variable}}`;
}

export function rigCommand(home: string, folder: string): { command: string; args: string[] } {
  const [command, ...args] = stableCommand(home, "seat-tools");
  return { command, args: [...args, folder] };
}

/** Our server as Claude Code and Pi write one. */
export function rigEntry(home: string, folder: string): object {
  return {
    ...rigCommand(home, folder),
    env: Object.fromEntries(SEAT_VARIABLES.map((name) => [name, reference(name)])),
  };
}
