// A run's values are lost if its database moves to a home without the vault's key, or if it began before there was a
// vault. Fingerprints let it recognize them when they are offered again, and name the ones that it still lacks.
import { withoutCallerContext } from "../../api/caller-environment.js";
import { UMASK_VARIABLE } from "../../api/environment.js";
import { RigError } from "../../api/errors.js";
import { readSource } from "../../platform/files/source.js";
import { RunEnvironment } from "./run-environment.js";
import type { RunHead } from "./tables.js";
import { readValueFilesSync } from "./value-files.js";

type Fingerprints = RunHead["fingerprints"];

/** What any program needs of the machine. The node's own stand in for lost ones. */
const BASE = /^(PATH|HOME|USER|LOGNAME|SHELL|LANG|LC_\w+|TZ|TMPDIR|OPENRIG_HOME)$/;
/** How a machine is set up. No step waits for these, but they come back if they are recognized. */
const AMBIENT = /(_PROXY|_HOME|_SOCK|_DIR|PATH|_CERTS)$|^(XDG|SSL)_/i;
const LOGIN = /^(OPENRIG_|RIGMESH_|DBUS_|LESS|PS\d$)|^(DISPLAY|COLORTERM|LS_COLORS|HOSTNAME|MAIL|MOTD_SHOWN)$/;
/** Before the name of a variable that no step names, but that any program may read. */
const UNNAMED = "*";
const UNSET = "";

function isAmbient(name: string): boolean {
  return (AMBIENT.test(name) && !BASE.test(name)) || name === UMASK_VARIABLE;
}

function nameIn(key: string): string {
  return key.startsWith(UNNAMED) ? key.slice(UNNAMED.length) : key;
}

function fingerprintOf(environment: RunEnvironment, key: string): string {
  const value = environment.value(nameIn(key));
  return value === undefined ? UNSET : environment.fingerprint(value);
}

/** `named` are the variables and secrets that the run's steps are known to read. */
export function takeFingerprints(environment: RunEnvironment, named: Set<string>, runsPrograms: boolean): Fingerprints {
  const unnamed = Object.keys(runsPrograms ? withoutCallerContext(environment.env) : {})
    .filter((name) => !named.has(name) && !isAmbient(name) && !BASE.test(name) && !LOGIN.test(name))
    .map((name) => UNNAMED + name);
  const keys = [...named, ...Object.keys(environment.env).filter(isAmbient), ...unnamed];
  return Object.fromEntries(keys.map((key) => [key, fingerprintOf(environment, key)]));
}

/** `before`, with new fingerprints for the names that `changed` picks. */
export function updateFingerprints(
  before: Fingerprints,
  environment: RunEnvironment,
  changed: (name: string) => boolean,
): Fingerprints {
  const now = (key: string, print: string): string => (changed(nameIn(key)) ? fingerprintOf(environment, key) : print);
  return Object.fromEntries(Object.entries(before).map(([key, print]) => [key, now(key, print)]));
}

/** The variables and secrets that the run's steps name. */
export function namedIn(fingerprints: Fingerprints): string[] {
  return Object.keys(fingerprints).filter((key) => nameIn(key) === key && !isAmbient(key) && !BASE.test(key));
}

/** The project's files, and those of the `offered` variables that are known to have the run's own value. */
export function recoverEnvironment(row: RunHead, offered: NodeJS.ProcessEnv[], input = ""): RunEnvironment {
  const { id, plan, fingerprints } = row;
  const prints = new Map(Object.entries(fingerprints).map(([key, print]) => [nameIn(key), print]));
  const blank = new RunEnvironment(id, { env: {}, secrets: {}, hidden: [], sealKey: "" });
  const isOwn = ([name, value = ""]: [string, string | undefined]): boolean =>
    prints.has(name) ? prints.get(name) === blank.fingerprint(value) : BASE.test(name);
  const env = Object.fromEntries([process.env, ...offered].flatMap(Object.entries).filter(isOwn));
  const files = readValueFilesSync(plan.folders, env);
  return RunEnvironment.of(id, files, env, [readSource(plan.file).text, input]).with({ partial: true });
}

/** Throws unless each of the `named` values that the run was given still has that value. */
export function requireValues(
  environment: RunEnvironment,
  given: Fingerprints,
  named: string[],
  runsProgram = false,
): void {
  if (!environment.values.partial) return;
  const keys = [...named, ...(runsProgram ? Object.keys(given).filter((key) => nameIn(key) !== key) : [])];
  const gone = keys
    .filter(
      (key) => Object.hasOwn(given, key) && ![UNSET, fingerprintOf(environment, key)].includes(given[key] ?? UNSET),
    )
    .map(nameIn);
  if (gone.length === 0) return;
  const resume = `rig resume ${environment.runId}`;
  throw new RigError(
    "variable_missing",
    `The node no longer has the run's value of ${gone.join(", ")}.`,
    `Run \`${resume}\` in a shell where ${gone.length > 1 ? "they are" : "it is"} set as before. Add \`--update-env NAME\` to give a new value, or \`--update-env all\`.`,
    { variables: gone },
  );
}
