import { RigError } from "../../api/errors.js";
import { readSource } from "./source.js";

/** Each kind of file, by a key at its top. The first that it has decides. */
export const FILE_KINDS = [
  { kind: "rig", key: "pods", what: "a rig file", hint: "Start it with `rig up`." },
  { kind: "pipeline", key: "agents", what: "an agent pipeline", hint: "Start it with `rig up`." },
  { kind: "workflow", key: "steps", what: "a workflow", hint: "Start it with `rig run`." },
  { kind: "rig", key: "schedules", what: "a rig file", hint: "Start it with `rig up`." },
  { kind: "rig", key: "triggers", what: "a rig file", hint: "Start it with `rig up`." },
] as const;
const AGENT = {
  kind: "agent",
  key: "profiles",
  what: "an agent file",
  hint: "Give the rig file whose `agent_ref` names it, which is checked together with its agents.",
} as const;

export type FileKind = (typeof FILE_KINDS)[number]["kind"];

/** It works on a file with mistakes in it too. */
export function hasTopKey(text: string, key: string): boolean {
  return new RegExp(`^["']?${key}["']? *:`, "m").test(text);
}

/** A refusal that says what a file is, if it is plainly not of the kind that it was read as. */
export function otherKind(path: string, wanted: FileKind): RigError | undefined {
  const { text } = readSource(path);
  const found = [...FILE_KINDS, AGENT].filter(({ key }) => hasTopKey(text, key));
  const [first] = found;
  if (!first || found.some(({ kind }) => kind === wanted)) return undefined;
  return new RigError("invalid_argument", `${path} is ${first.what}.`, first.hint);
}
