import { existsSync, statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import type { Environment } from "../../api/environment.js";
import { attempt, RigError } from "../../api/errors.js";
import type { JsonObject } from "../../base/json.js";
import type { DataFile } from "../../platform/files/data-file.js";
import type { DataPath } from "../../platform/files/schema.js";
import { readSource } from "../../platform/files/source.js";
import { NETWORK_VARIABLES } from "../../platform/http/network.js";
import { locateProgram } from "../../platform/process/find-program.js";
import { isTemplate } from "../../platform/templates/liquid.js";
import { commandFor } from "../runs/actions/external.js";
import { variablesFor } from "../runs/actions/process.js";
import { checkUrl } from "../runs/actions/request.js";
import { type AgentSpec, KEYS_BY_TYPE } from "./schema.js";

export interface AgentPlace {
  file: DataFile<unknown>;
  at: DataPath;
  workspace: string;
  env: Environment;
  hasInput: boolean;
  dryRun: boolean;
}

export interface AgentConfig {
  config: JsonObject;
  /** The caller's variables that it may read. */
  variables?: string[];
  script?: string;
}

const DEFAULT_HEALTH_WAIT_SEC = 30;
const NEEDED = { script: "path", http: "url", docker: "image" } as const;
const QUOTED = /\{\{.*?\}\}|"((?:\\.|[^"\\])*)"|'([^']*)'|\\(.)/gs;
const WORD = new RegExp(`(?:${QUOTED.source}|\\S)+`, "gs");

/** A template that renders as exactly `text`. */
function literal(text: string): string {
  return isTemplate(text) ? `{% raw %}${text}{% endraw %}` : text;
}

/** Splits a line as a shell would, and expands nothing. A template stays in one piece. */
export function splitWords(line: string): string[] {
  const unquote = (whole: string, double?: string, single?: string, escaped?: string): string =>
    double?.replace(/\\(["\\$`])/g, "$1") ?? single ?? escaped ?? whole;
  return (line.match(WORD) ?? []).map((word) => word.replace(QUOTED, unquote));
}

function isInstalled(program: string, spec: AgentSpec, { file, env }: AgentPlace): boolean {
  const own = spec.env?.PATH;
  const searchPath = own === undefined || isTemplate(own) ? env.PATH : own;
  return locateProgram(program, dirname(file.path), searchPath ?? "") !== undefined;
}

function script(spec: AgentSpec, written: string, place: AgentPlace): AgentConfig {
  const { file, at, workspace, env } = place;
  const candidates = [...new Set([file.resolve(written), resolve(workspace, written)])];
  const path = candidates.find((each) => existsSync(each) && statSync(each).isFile());
  const command = path === undefined ? undefined : attempt(() => commandFor(path));
  if (path === undefined || command === undefined) {
    file.error([...at, "path"], `There is no script ${written}.`, `Looked for ${candidates.join(" and ")}.`);
    return { config: {} };
  }
  if (command instanceof RigError) {
    file.error([...at, "path"], command.message, command.hint);
  } else {
    const [first, second = ""] = command;
    const program = basename(first) === "env" && /^\w\S*$/.test(second) ? second : first;
    if (!isInstalled(program, spec, place)) {
      file.error([...at, "path"], `${written} needs ${program}, which is not installed.`, "Install it.");
    }
  }
  return {
    config: { path: literal(path), args: spec.args ?? [], env: spec.env ?? {} },
    variables: variablesFor(readSource(path).text, env).filter((name) => spec.env?.[name] === undefined),
    script: path,
  };
}

function http({ method, headers = {}, health_check: health }: AgentSpec, url: string, place: AgentPlace): AgentConfig {
  const check = (address: string, at: DataPath): void =>
    checkUrl({ config: { url: address }, error: (key, ...words) => place.file.error([...at, ...key], ...words) });
  check(url, place.at);
  if (health) check(health.url, [...place.at, "health_check"]);
  return {
    config: {
      url,
      method: method?.toUpperCase() ?? (place.hasInput ? "POST" : "GET"),
      headers,
      ...(health && { health_url: health.url, health_timeout_sec: health.timeout_sec ?? DEFAULT_HEALTH_WAIT_SEC }),
    },
    variables: NETWORK_VARIABLES,
  };
}

function docker(spec: AgentSpec, image: string, place: AgentPlace): AgentConfig {
  const { file, at, env, dryRun } = place;
  if (!locateProgram("docker", "/", env.PATH ?? "")) {
    file[dryRun ? "warn" : "error"]([...at, "type"], "docker is not on your PATH.", "Install it before `rig up`.");
  }
  const { ports = [], volumes = [], command = [] } = spec;
  return {
    config: {
      image,
      ports,
      // Anything else before the colon is absolute, or the name of a volume.
      volumes: volumes.map((volume) => volume.replace(/^[.~][^:{]*(?=:)/, (path) => literal(file.resolve(path)))),
      command: typeof command === "string" ? splitWords(command) : command,
      env: spec.env ?? {},
    },
    variables: Object.keys(env).filter((name) => name.startsWith("DOCKER_")),
  };
}

/** The config of the action that runs this agent. It reports what the agent lacks, in the file or on this machine. */
export function configOf(spec: AgentSpec, place: AgentPlace): AgentConfig {
  const { file, at } = place;
  for (const [index, tool] of (spec.tools ?? []).entries()) {
    if (isInstalled(tool, spec, place)) continue;
    file.error([...at, "tools", index], `"${spec.name}" needs ${tool}, which is not on your PATH.`, "Install it.");
  }
  const { type } = spec;
  if (type === undefined) {
    file.error([...at, "type"], `The agent "${spec.name}" has no type.`, "Give it one of: script, http, docker.");
    return { config: {} };
  }
  for (const key of Object.values(KEYS_BY_TYPE).flatMap(Object.keys)) {
    if (!(key in spec) || key in KEYS_BY_TYPE[type]) continue;
    file.warn([...at, key], `"${key}" has no effect on an agent of type ${type}.`, "Remove it.");
  }
  const needed = spec[NEEDED[type]];
  if (needed !== undefined) return { script, http, docker }[type](spec, needed, place);
  file.error([...at, NEEDED[type]], `The agent "${spec.name}" needs "${NEEDED[type]}".`, "Add it.");
  return { config: {} };
}
